# shellcheck shell=bash
# Functions that install what is missing. Only system packages go anywhere but target/test-tools.
tools=$PWD/target/test-tools
mkdir -p "$tools"
PATH=$PATH:$tools/nextest/bin

install_packages() {
  local missing=() package
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. The tests need the equivalents of: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# npm_install FOLDER ARGUMENTS...: the folder appears only when it is complete.
npm_install() {
  [[ ! -e $tools/$1 ]] || return 0
  command -v npm >/dev/null || install_packages npm
  echo "Installing $1" >&2
  rm -rf "$tools/scratch"
  npm install --prefix "$tools/scratch" --no-audit --no-fund --loglevel=error "${@:2}" >/dev/null
  mv "$tools/scratch" "$tools/$1"
}

# conda_install FOLDER PACKAGE...
conda_install() {
  [[ ! -e $tools/$1/complete ]] || return 0
  command -v micromamba >/dev/null || { echo "This needs $2 from conda-forge: install micromamba" >&2 && return 1; }
  echo "Installing $1" >&2
  rm -rf "${tools:?}/$1"
  micromamba create -q -y -p "$tools/$1" --override-channels -c conda-forge "${@:2}" >/dev/null
  touch "$tools/$1/complete"
}

install_node() {
  [[ ! -x $tools/node/bin/node ]] || return 0
  if command -v micromamba >/dev/null; then
    conda_install node 'nodejs>=22.19,<23'
  else
    rm -rf "$tools/node"
    npm_install node-package node@22
    ln -s node-package/node_modules/node "$tools/node"
  fi
}

install_kimi() {
  npm_install "kimi-$1" --ignore-scripts --omit=optional "@moonshot-ai/kimi-code@$1"
}

install_nextest() {
  cargo nextest --version >/dev/null 2>&1 || cargo install --quiet --locked --root "$tools/nextest" cargo-nextest
}
