# shellcheck shell=sh disable=SC2154
# Loads the installed script, $reach_script. $1: the armed folder, $2: the settings.
if [ -O "$1" ] && [ ! -L "$1" ] && [ -s "$1/guard.sh" ] && [ -s "$reach_script" ]; then
  # shellcheck source=/dev/null
  . "$reach_script"
  eval "$2"
else
  echo UNARMED >&9
  exit 2
fi
