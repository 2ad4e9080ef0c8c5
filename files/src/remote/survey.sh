# shellcheck shell=sh disable=SC2154
# Describes many paths at once. Only what exists costs a process.

list() {
  [ -r "$1" ] || { record U "$1" EACCES; return; }
  record D "$1"
  for entry in "${1%/}"/* "${1%/}"/.[!.]* "${1%/}"/..?*; do
    if [ -L "$entry" ]; then kind=l; elif [ -d "$entry" ]; then kind=d; elif [ -f "$entry" ]; then kind=f
    elif [ -e "$entry" ]; then kind=o; else continue; fi
    printf '%s%s\000' "$kind" "${entry##*/}"
  done
}

describe_entries() {
  record M "$1"
  printf '%s\000' "${1%/}"/* "${1%/}"/.[!.]* "${1%/}"/..?* | xargs -0 stat "$stat_flag" "${T}L$stat_format" 2>/dev/null
}

# survey LIMIT WANT...: each WANT is a letter and a path. Besides its metadata, `c` gets the first
# LIMIT bytes, `h` those and a digest, `l` a listing, `m` one with its entries' metadata, and `t` the
# listings of its folders too.
survey() {
  limit=$1
  shift
  command -v rg >/dev/null && record G ''
  for want; do
    shift
    path=${want#?}
    if [ -L "$path" ]; then stat "$stat_flag" "${T}L$stat_format" "$path"; fi
    if [ ! -e "$path" ]; then
      if [ ! -L "$path" ]; then why_missing "$path"; elif resolve "$path"; then why_missing "$real"; fi
      record E "$path" "$why"
      continue
    fi
    set -- "$@" "$path"
    resolve "$path" && record R "$path" "$real"
    case $want in
      [ch]*)
        if [ ! -f "$path" ] || [ ! -r "$path" ]; then continue; fi
        # The digest comes first: a change between the two must look like a change after both.
        case $want in h*) record H "$path" && head -c "$limit" "$path" | digest ;; esac
        record C "$path"
        head -c "$limit" "$path" || record F "$path"
        ;;
      l*) list "$path" ;;
      m*) list "$path" && describe_entries "$path" ;;
      t*)
        list "$path"
        listed=0
        for folder in "${path%/}"/*/; do
          listed=$((listed + 1))
          if [ -d "$folder" ] && [ "$listed" -le 40 ]; then list "${folder%/}"; fi
        done
        ;;
    esac
  done
  [ $# -eq 0 ] || stat -L "$stat_flag" "${T}S$stat_format" "$@"
}

# survey_skills LIMIT FOLDER...: each folder, and the skills directly in it.
survey_skills() {
  limit=$1
  shift
  for skills; do
    shift
    set -- "$@" "l$skills"
    for skill in "$skills"/*; do
      if [ -d "$skill" ]; then set -- "$@" "s$skill" "c$skill/SKILL.md"; elif [ -f "$skill" ]; then set -- "$@" "c$skill"; fi
    done
  done
  survey "$limit" "$@"
}

# read_file PATH OFFSET COUNT: without a count, all the rest and a digest.
read_file() {
  [ -n "$3" ] || { record H "$1" && digest <"$1"; } || exit
  record C "$1"
  if [ -z "$3" ]; then exec tail -c "+$(($2 + 1))" "$1"; fi
  true <"$1" && tail -c "+$(($2 + 1))" "$1" 2>/dev/null | head -c "$3"
}

# For after a change, whose status and message it must not spoil.
survey_quietly() { survey "$@" 2>/dev/null || :; }
