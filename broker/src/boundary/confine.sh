# shellcheck shell=sh
# SETPRIV FOLDER-RIGHTS FILE-RIGHTS PATH... -- COMMAND...
# setpriv fails on a path that has been removed since the survey, so those are left out.

reach_setpriv=$1 reach_on_folders=$2 reach_on_files=$3 reach_is_command=''
shift 3
for reach_word; do
  shift
  if [ -n "$reach_is_command" ] || [ "$reach_word" = -- ]; then
    reach_is_command=1
    set -- "$@" "$reach_word"
  elif [ -d "$reach_word" ]; then
    set -- "$@" "--landlock-rule=path-beneath:$reach_on_folders:$reach_word"
  elif [ -e "$reach_word" ]; then
    set -- "$@" "--landlock-rule=path-beneath:$reach_on_files:$reach_word"
  fi
done
exec "$reach_setpriv" --nnp "--landlock-access=fs:$reach_on_folders" "$@"
