name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, platform: x86_64-linux }
          - { runner: ubuntu-22.04-arm, platform: aarch64-linux }
          - { runner: macos-15, platform: aarch64-macos }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - name: Link Homebrew's OpenSSL statically, so that users need not have it
        if: runner.os == 'macOS'
        run: printf 'OPENSSL_DIR=%s\nOPENSSL_STATIC=1\n' "$(brew --prefix openssl@3)" >> "$GITHUB_ENV"
      - run: scripts/package "reach-$GITHUB_REF_NAME-${{ matrix.platform }}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/package/*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
