# shellcheck shell=sh
# MODE WORKSPACE HOME CHECKPOINTS ALLOWED...: prints records that end in NUL, each a letter and a path.
#   w  a folder or a file that may be written     s  a folder that had to be split
#   p  a program that may be able to confine a command

mode=$1 workspace=$2 home=$3 store=$4 protected=$4
shift 4
unset CDPATH

record() { printf '%s%s\000' "$1" "$2"; }
is_within() { case ${1%/}/ in "${2%/}"/*) true ;; *) false ;; esac; }

# Landlock can only allow. So a folder that holds something protected is allowed name by name.
allow() {
  if is_within "$1" "$store" || is_within "$1" "$protected" || [ -L "$1" ]; then
    return
  elif is_within "$store" "$1" || is_within "$protected" "$1"; then
    record s "$1"
    for child in "${1%/}"/* "${1%/}"/.[!.]* "${1%/}"/..?*; do allow "$child"; done
  elif [ -e "$1" ] || [ -n "$may_come_later" ]; then
    record w "$1"
  fi
}

allow_physical() {
  case $1 in /*) ;; *) return ;; esac
  if cd -P "$1" 2>/dev/null; then allow "$PWD"; elif cd -P "${1%/*}/" 2>/dev/null; then allow "${PWD%/}/${1##*/}"; else allow "$1"; fi
}

# caches PROGRAM FOLDER...: a tool cannot make its cache from inside, so it is made here.
caches() {
  command -v "$1" >/dev/null && shift && (umask 077 && mkdir -p "$@") 2>/dev/null || return 0
  for cache; do allow_physical "$cache"; done
}

allow_caches() {
  usual=${XDG_CACHE_HOME:-$home/.cache} cargo=${CARGO_HOME:-$home/.cargo}
  caches npm "${npm_config_cache:-$home/.npm}" "$usual/node-gyp"
  caches pnpm "$usual/pnpm" "$home/.local/share/pnpm/store"
  caches yarn "$usual/yarn" "$home/.yarn/berry"
  caches bun "$home/.bun/install/cache"
  caches python3 "$usual/pip"
  caches uv "$usual/uv"
  caches poetry "$usual/pypoetry"
  caches cargo "$cargo/registry" "$cargo/git"
  for lock in "$cargo"/.package-cache*; do allow_physical "$lock"; done
  caches go "$usual/go-build" "${GOPATH:-$home/go}/pkg"
  caches mvn "$home/.m2/repository"
  caches composer "$usual/composer"
  caches ccache "$usual/ccache"
  [ ! -d "$home/.gradle" ] || caches java "$home/.gradle/caches" "$home/.gradle/wrapper" "$home/.gradle/daemon"
}

# The repository may lie above the workspace. A worktree counts only if it points back to it.
allow_repository() {
  cd "$workspace" && common=$(git rev-parse --git-common-dir 2>/dev/null) && cd -P "$common" || return 0
  common=$PWD
  allow "$common"
  for pointer in "$common"/worktrees/*/gitdir; do
    if { read -r link <"$pointer" && read -r _ back <"$link"; } 2>/dev/null && [ "$back" = "${pointer%/gitdir}" ]; then
      allow_physical "${link%/.git}"
    fi
  done
}

may_come_later=1
for path; do allow_physical "$path"; done
may_come_later=
if [ "$mode" = strict ]; then
  allow "$workspace"
  allow_repository
  allow_caches
else
  # Even where it lies in a temp folder, unless it is one.
  case $workspace in / | /tmp | /var/tmp) ;; *) protected=$workspace ;; esac
fi
for path in /tmp /var/tmp /dev/shm "${TMPDIR-}" /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/pts; do
  allow_physical "$path"
done
[ -L /dev/ptmx ] || allow /dev/ptmx
for program in perl setpriv python3; do
  path=$(command -v "$program") || continue
  # Most systems have a setpriv from before Landlock.
  if [ "$program" != setpriv ] || "$path" --help 2>&1 | grep -q landlock; then record p "$path"; fi
done
