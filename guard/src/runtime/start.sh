# shellcheck shell=sh
# Loads the installed script. $1: the armed folder, $2: the report prefix, $3: the settings.
if [ -O "$1" ] && [ ! -L "$1" ] && [ -s "$1/guard.sh" ]; then
  # shellcheck source=/dev/null
  . "$1/guard.sh"
  eval "$3"
else
  printf '%sUNARMED\n' "$2" >&9
  exit 2
fi
