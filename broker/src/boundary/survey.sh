# shellcheck shell=sh disable=SC2015,SC2154,SC2317,SC3043
# MODE WORKSPACE HOME GUARD-FOLDER BUILD EXPIRY-DAYS now|later CONFINERS ALLOWED...
# Prints records that end in NUL, each a letter and a text. A folder in p or i ends in a slash.
#   w  a path that may be written       p  the same, to be made if it is missing
#   a  an allowed path that is missing  i  a folder for installers
#   s  a folder that had to be split    r  a git directory that is withheld
#   k  the folder of the checkpoints    g  the guard's script there
#   c  the confiner that held           f  why one did not, or nothing if it is not installed
# CONFINERS is shell text that calls `try` for each.

mode=$1 workspace=$2 home=$3 folder=$4 build=$5 expiry_days=$6 urgency=$7 confiners=$8
shift 8
unset CDPATH
[ -s "$folder/guard.sh" ] || exit 3

record() { printf '%s%s\000' "$1" "$2"; }
is_within() { case ${1%/}/ in "${2%/}"/*) true ;; *) false ;; esac; }

# Sets $value to where the absolute path $1 leads. What does not exist is taken as written.
resolve() {
  local start="${1%/}" rest=''
  until cd -P "$start/" 2>/dev/null; do rest=/${start##*/}$rest start=${start%/*}; done
  value=${PWD%/}$rest && value=${value:-/}
}

# The kernel can only allow. So a folder that holds something protected is allowed name by name.
allow() {
  local child
  if [ -L "$1" ] || is_within "$1" "$store" || is_within "$1" "$protected"; then
    return
  elif [ "$mode" != on ] && { is_within "$store" "$1" || is_within "$protected" "$1"; }; then
    record s "$1"
    for child in "${1%/}"/* "${1%/}"/.[!.]* "${1%/}"/..?*; do allow "$child"; done
  elif [ -e "$1" ]; then
    record w "$1"
  fi
}

allow_each() {
  local path
  for path; do
    case $path in /*) [ ! -e "$path" ] || { resolve "$path" && allow "$value"; } ;; esac
  done
}

# KIND PATH...: for a tool, whose settings may name any folder. HOME and what holds it stay closed.
for_a_tool() {
  local kind="$1" path
  shift
  for path; do
    case $path in /*/*) ;; *) continue ;; esac
    resolve "$path"
    ! is_within "$home" "$value" && ! is_within "$store" "$value" || continue
    case $kind:$path in w:*) [ ! -e "$value" ] || allow "$value" ;; */) record "$kind" "$value/" ;; *) record "$kind" "$value" ;; esac
  done
}

# PROGRAM PATH...: a tool cannot make these from inside.
tool() {
  local kind=w
  ! command -v "$1" >/dev/null || kind=p
  shift && for_a_tool "$kind" "$@"
}

# The path that the key $1 has in the user's npm settings.
npm_setting() {
  [ -f "$home/.npmrc" ] || return 0
  value=$(tr -d "\r\"'" <"$home/.npmrc" | sed -n "s/^ *$1 *= *//p" | tail -n 1)
  # shellcheck disable=SC2016
  case $value in \~/* | '${HOME}'/*) printf '%s' "$home/${value#*/}" ;; *) printf '%s' "$value" ;; esac
}

allow_package_caches() {
  npm_cache=${npm_config_cache:-${NPM_CONFIG_CACHE:-$(npm_setting cache)}}
  tool npm "${npm_cache:-$home/.npm}/" "$cache/node-gyp/"
  tool pnpm "$cache/pnpm/" "$data/pnpm/store/" "$(npm_setting store-dir)/"
  tool yarn "$cache/yarn/" "$home/.yarn/berry/"
  tool bun "$home/.bun/install/cache/"
  tool python3 "$cache/pip/"
  tool uv "$cache/uv/"
  tool poetry "$cache/pypoetry/"
  tool cargo "$cargo/registry/" "$cargo/git/" "$cargo/.package-cache" "$cargo/.package-cache-mutate"
  tool go "$cache/go-build/" "$go/pkg/"
  tool mvn "$home/.m2/repository/"
  tool composer "$cache/composer/"
  tool ccache "$cache/ccache/"
  [ ! -d "$gradle" ] || tool java "$gradle/caches/" "$gradle/wrapper/" "$gradle/daemon/"
}

allow_developer_folders() {
  local name path
  for_a_tool p "$cache/"
  # Any variable that names a cache, and those of the tools whose folders hold no credentials.
  for name in $(env | sed -n 's/^\([A-Za-z0-9_]*\(CACHE\)[A-Za-z0-9_]*\)=\/.*/\1/p') RUSTUP_HOME CARGO_TARGET_DIR GOBIN \
    VIRTUAL_ENV WORKON_HOME CONDA_PREFIX PYENV_ROOT RBENV_ROOT GEM_HOME BUNDLE_PATH PNPM_HOME VOLTA_HOME FNM_DIR BUN_INSTALL \
    DENO_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR PLAYWRIGHT_BROWSERS_PATH ANDROID_HOME XDG_RUNTIME_DIR; do
    eval "for_a_tool w \"\${$name-}\""
  done
  # Folders that say what they are: a cache, or an environment of Python's or conda's.
  for path in "$home"/*/ "$home"/.[!.]*/ "$workspace"/../*/; do
    [ ! -f "${path}CACHEDIR.TAG" ] && [ ! -f "${path}pyvenv.cfg" ] && [ ! -d "${path}conda-meta" ] || for_a_tool w "$path"
  done
  for path in "$workspace/.venv" "$workspace/venv"; do [ ! -f "$path/pyvenv.cfg" ] || for_a_tool w "$path"; done
  for name in rustup virtualenvs venvs pyenv rbenv rvm asdf sdkman volta fnm bun deno yarn npm-global node-gyp pnpm-store \
    ccache conan2/p ivy2/cache sbt/boot nuget/packages dotnet pub-cache stack ghcup cabal/packages opam julia mix pm2 conda \
    kube/cache terraform.d/plugin-cache composer/vendor composer/cache config/configstore config/go/telemetry; do
    for_a_tool w "$home/.$name"
  done
  for name in pnpm uv pipx pdm hatch pypoetry virtualenv virtualenvs mise fnm gem NuGet; do
    for_a_tool w "$data/$name" "${XDG_STATE_HOME:-$home/.local/state}/$name"
  done
  # These keep a login or a start-up file at the top, and their work in folders.
  for path in "$cargo" "$gradle" "${NVM_DIR:-$home/.nvm}" "$home/.m2" "$home/.gem" "$home/.bundle"; do
    for_a_tool w "$path"/*/ "$path"/.cache/ "$path"/.tmp/
  done
  for_a_tool w "$cargo"/.global-cache "$home/.local/lib"
  tool cargo "$cargo/bin/" "$cargo/.crates.toml" "$cargo/.crates2.json"
  tool nvm "${NVM_DIR:-$home/.nvm}/.cache/" "${NVM_DIR:-$home/.nvm}/versions/" "${NVM_DIR:-$home/.nvm}/alias/"
  tool python3 "$home/.local/lib/" "$data/virtualenv/"
  tool uv "$data/uv/"
  tool pipx "$data/pipx/"
  tool pipenv "$data/virtualenvs/"
  tool pnpm "$data/pnpm/"
  tool go "$go/bin/"
  tool gem "$data/gem/" "$home/.bundle/cache/"
  tool gradle "$gradle/caches/" "$gradle/daemon/" "$gradle/native/" "$gradle/.tmp/"
  [ ! -f "$workspace/gradlew" ] || tool java "$gradle/caches/" "$gradle/daemon/" "$gradle/native/" "$gradle/wrapper/" "$gradle/.tmp/"
  [ ! -f "$workspace/mvnw" ] || tool java "$home/.m2/repository/" "$home/.m2/wrapper/"
  tool dotnet "$home/.dotnet/" "$home/.nuget/packages/"
}

list_prefixes() {
  local prefix node
  node=$(command -v node)
  for prefix in "$home/.local" /usr/local "${node%/bin/node}" "${npm_config_prefix:-${NPM_CONFIG_PREFIX:-$(npm_setting prefix)}}"; do
    case $prefix in /*/* | /usr) for_a_tool i "$prefix/bin/" "$prefix/lib/node_modules/" "$prefix/share/man/" ;; esac
  done
  for prefix in /usr/local/lib/python* /var/lib/gems; do [ ! -d "$prefix" ] || for_a_tool i "$prefix/"; done
}

# Those that store data are left out.
allow_devices() {
  local device
  for device in /dev/*; do
    case ${device#/dev/} in
    mem | kmem | port | nvram | nvme* | ng* | sg* | mtd* | st[0-9]* | nst* | tty[0-9]* | vcs*) ;;
    dri | snd | net | bus | input | mqueue | hugepages | nvidia-caps | infiniband) allow "$device" ;;
    *) [ ! -c "$device" ] || [ ! -w "$device" ] || allow "$device" ;;
    esac
  done
  allow /proc
}

# The repository may lie above the workspace. A worktree counts only if it points back to it.
allow_repository() {
  local common top pointer link back
  cd "$workspace" && common=$(git rev-parse --git-common-dir 2>/dev/null) && top=$(git rev-parse --show-toplevel 2>/dev/null) || return 0
  cd -P "$common" && common=$PWD || return 0
  for pointer in "$workspace" "$@"; do ! is_within "$top" "$pointer" || top=''; done
  if [ -z "$top" ]; then
    allow "$common"
  else
    record r "$common"
    record p "$(cd "$workspace" && cd -P "$(git rev-parse --git-dir)" && pwd)/reach/"
  fi
  for pointer in "$common"/worktrees/*/gitdir; do
    { read -r link <"$pointer" && cd "${pointer%/*}" && cd -P "${link%/.git}" && link=$PWD && read -r _ back <.git && cd -P "$back"; } 2>/dev/null || continue
    [ "$PWD" != "${pointer%/*}" ] || is_within "$workspace" "$link" || allow "$link"
  done
}

shelter_the_script() {
  local copy="$store/guard-$build.sh"
  # A launch that only reads leaves nothing behind. The first line that misses the copy asks again.
  if [ "$urgency" = later ] && [ ! -e "$store" ]; then
    until [ -e "$store/" ]; do store=${store%/*}; done
    [ ! -w "$store/" ] || record g "$copy"
    return
  fi
  umask 077
  [ -s "$copy" ] || { mkdir -p "$store" && cp "$folder/guard.sh" "$copy.$$" && mv -f "$copy.$$" "$copy"; } || rm -f "$copy.$$"
  touch -c "$copy"
  find "$store" -maxdepth 1 -name 'guard-*.sh*' -mtime "+$expiry_days" -exec rm -f {} +
  [ ! -s "$copy" ] || record g "$copy"
} 2>/dev/null

# PROGRAM TEXT: a matched pair. The same write has to work with its folder allowed, and to fail without.
try() {
  local program said
  program=$(command -v "$1") || { record f ''; return 1; }
  # Most systems have a setpriv from before Landlock.
  [ "$1" != setpriv ] || "$program" --help 2>&1 | grep -q landlock || { record f ''; return 1; }
  if said=$(prove "$2" 2>&1); then record c "$program"; else record f "${said:-it failed}" && return 1; fi
}

prove() (
  mkdir "$folder/proof-$$" && cd "$folder/proof-$$" || exit
  trap 'rm -rf "$folder/proof-$$"' EXIT
  (eval "$1 \"\$PWD\" -- sh -c 'echo allowed >canary'") || exit
  [ "$(eval "$1 /dev/null -- sh -c 'echo ran; (echo denied >canary); (true >new); rm -f canary'" 2>/dev/null)" = ran ] ||
    { echo 'a confined command did not start' && exit 1; }
  { [ "$(cat canary)" = allowed ] && [ ! -e new ]; } || { echo 'a write that had to fail went through' && exit 1; }
)

state_folder "$home" && resolve "$value" && store=$value protected=$value
record k "$store"
(shelter_the_script)
cache=${XDG_CACHE_HOME:-$home/.cache} data=${XDG_DATA_HOME:-$home/.local/share}
cargo=${CARGO_HOME:-$home/.cargo} gradle=${GRADLE_USER_HOME:-$home/.gradle} go=${GOPATH:-$home/go} go=${go%%:*}
for path; do
  if [ -L "$path" ] && [ ! -d "$path" ]; then path=$(readlink -f "$path") || continue; fi
  resolve "$path"
  if [ -e "$value" ]; then allow "$value"; elif ! is_within "$store" "$value" && ! is_within "$value" "$store"; then record a "$value"; fi
done
if [ "$mode" = read-only ]; then
  # Even where it lies in a temp folder, unless it is one.
  case $workspace in / | /tmp | /var/tmp) ;; *) protected=$workspace ;; esac
else
  allow "$workspace"
  allow_repository "$@" /tmp /var/tmp
  allow_package_caches
fi
[ "$mode" != on ] || { allow_developer_folders; list_prefixes; allow_devices; }
allow_each /tmp /var/tmp /dev/shm "${TMPDIR-}" /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/pts
allow /dev/ptmx
eval "$confiners"
exit 0
