# shellcheck shell=sh disable=SC2015,SC2154,SC3013
# MARK STAMP OLD-STAMP everything WORKSPACE, or MARK STAMP OLD-STAMP again PATH...: prints the files that
# may hold secrets. Set before this text: the lists of `reach_secrets::files`.
# A record is NUL, MARK, a letter, a path, NUL, and the content.
#   f  a file       u  a .env file that cannot be read     v  the environment, with a NUL after each variable
#   n  the names in the project, one a line                s  STAMP is not newer than every .env file

# With a prefix, since an assignment would change a variable of the login that has the name.
reach_mark=$1 reach_stamp=$2 reach_mode=$4
[ -z "$3" ] || rm -f "$3"
shift 4

record() { printf '\000%s%s%s\000' "$reach_mark" "$1" "$2"; }

show() {
  [ -f "$1" ] || return 0
  case ${1##*/} in .env* | *.env) [ "$reach_stamp" -nt "$1" ] || record s '' ;; esac
  if [ -r "$1" ]; then record f "$1" && head -c 1048576 "$1"; else record u "$1"; fi
}

show_folder() {
  for reach_file in "$1"/.env* "$1"/*.env "$1"/*/.env; do show "$reach_file"; done
}

show_lines() {
  while IFS= read -r reach_file; do show "$reach_file"; done
}

# Prints find's test for any of the names in the list $1.
named() (
  set -f
  printf '( -name .git'
  # shellcheck disable=SC2086
  printf ' -o -name %s' $1
  printf ' )'
)

# FOLDER DEPTH SKIPPED-FOLDERS TEST...
# shellcheck disable=SC2046
search() (
  reach_folder=$1 reach_depth=$2 reach_skipped="node_modules site-packages .reach-trash $3"
  shift 3
  set -f
  find "$reach_folder" -mindepth 1 -maxdepth "$reach_depth" \( -type d $(named "$reach_skipped") -o -path /proc -o -path /sys \) -prune -o "$@"
) 2>/dev/null

[ -n "$reach_stamp" ] && true 2>/dev/null >"$reach_stamp" || record s ''
if [ "$reach_mode" = again ]; then
  for reach_path; do
    if [ -d "$reach_path" ]; then show_folder "${reach_path%/}"; else show "$reach_path"; fi
  done
  exit 0
fi

command -v find >/dev/null || { echo 'it has no find' >&2 && exit 1; }
record n ''
search "$1" 3 'target dist build .venv' -print | sed 's|.*/||; 20000q'
sed -n 's/^ *"\{0,1\}name"\{0,1\} *[:=] *"\([^"]*\)".*/\1/p' "$1/package.json" "$1/Cargo.toml" "$1/pyproject.toml" "$1/composer.json" 2>/dev/null
record v ''
env -0 2>/dev/null || env | tr '\n' '\000'
show_folder "${1%/}"
set -f
# shellcheck disable=SC2046
search "$1" 6 '' $(named "$reach_env_files") -print | show_lines
# shellcheck disable=SC2046
search "$1" 6 "$reach_others_folders" $(named "$reach_config_files") ! $(named "$reach_passed_over") -type f -size -512 \
  -exec grep -liE 'passw|_pass|pwd|secret|token|key|auth|://[^/]*@' {} + | sed 500q | show_lines
set +f
cd 2>/dev/null || exit 0
for reach_file in $reach_home_files; do show "$PWD/$reach_file"; done
