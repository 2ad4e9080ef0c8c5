name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  quick:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Allow the user namespaces that the test servers run in
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      # The parser's tests compare it with bash 5, and macOS has 3.2.
      - run: brew install bash openssl@3
      - run: cargo test --locked --workspace --lib --bins
