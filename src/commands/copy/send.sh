# shellcheck shell=sh
# Writes $1 as a tar stream. A folder is the entry `.` and what lies below it.
unset TAR_OPTIONS
# macOS would add a `._` file for each set of attributes.
export COPYFILE_DISABLE=1 LC_ALL=C
if [ -d "$1" ] && [ ! -L "$1" ]; then
  cd "$1" && exec tar -cf - .
elif [ -e "$1" ] || [ -L "$1" ]; then
  # GNU tar reads backslashes in a name as escapes.
  case $1 in *\\*) ! tar --no-unquote --version >/dev/null 2>&1 || export TAR_OPTIONS=--no-unquote ;; esac
  cd "${1%/*}/" && exec tar -cf - "./${1##*/}"
else
  printf 'there is no %s on the target\n' "$1" >&2
fi
exit 2
