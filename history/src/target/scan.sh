# shellcheck shell=sh disable=SC2015,SC2030,SC2031,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Lists a root, and has record.awk keep what differs from the last listing.

# $2 tells a second scan of the root from the first.
scan_root() {
  local state="$store/roots$1/.state" day=''
  [ -d "$state" ] || { mkdir -p "$state" && printf '%s\n' "$1" >>known-roots && { stat -f -c %T "$1" >"$state/system" || :; }; } 2>/dev/null || return
  [ -s tidied ] || echo "${id%%-*}" >tidied
  [ ! -s "$state/uncovered" ] || IFS=' ' read -r day _ <"$state/uncovered"
  [ "$day" != "${id%%-*}" ] || return 0
  [ -z "$day" ] || true >"$state/uncovered"
  [ "$1" != / ] || { echo "${id%%-*} it is the root directory" >"$state/uncovered"; return; }
  [ ! -s "$state/listing" ] || [ -s "$state/manifest" ] || { true >"$state/listing" && reach_note=blind; }
  true >>"$state/listing" && true >"$state/next" && true >"$state/changes" && true >"$state/stamp" && list_root "$1" >>"$state/next" || return
  compare_listings "$state/listing" "$state/next" >>"$state/changes"
  case $? in 0) [ -s "$state/recent" ] || { true >"$state/next"; return; } ;; 1) ;; *) return 1 ;; esac
  default_budget
  record "$1" "$id-$phase$$-$scans${2-}" "${budget_kib:-$value}" "$state/changes" || return
  [ ! -s "$state/uncovered" ] || { rm -f "$state/next" "$state/changes"; return; }
  mv -f "$state/next" "$state/listing" && true >"$state/changes"
}

# Prints the rows that went with -, and those that came with +. Exits like diff, which is quicker.
compare_listings() {
  ! command -v diff >/dev/null || { diff -a -U0 "$@"; return; }
  awk 'part == "old" { old[$0]; next } $0 in old { delete old[$0]; next } { print "+" $0; status = 1 }
    END { for (row in old) { print "-" row; status = 1 } exit status }' part=old "$1" part=new "$2"
}

# $1: the root, $2: a name for what is held, $3: the budget, $4: the changes.
record() (
  export reach_root="$1" reach_annex="$annex" reach_name="$2" reach_budget="$3" reach_databases="$names_a_database" reach_part=0
  until run_awk record "$4"; do
    [ $? = 3 ] && reach_part=$((reach_part + 1)) || exit 1
  done
)

# Output gets a row for its folder alone. The last row marks the end.
list_root() {
  local root="$1" place
  exists "$root" || { printf 'e gone\ne end\n'; return; }
  set -- -name .reach-trash -o -name .reach-store -o -name '.reach-restore-[0-9]*' -o -name '.reach-copy-*' \
    -o -name '*reach-guard-????????????????????????' -o -name '*reach-jobs-????????????????????????*' \
    -o -name reach '(' -path '*/.git/reach' -o -path '*/.git/worktrees/*/reach' ')'
  for place in "$state_root" "$annex" "$workspace" $(is_within "$home" "$root" && for name in $private_names; do printf '%s\n' "$home/$name"; done); do
    case $place in "$root"/*) ;; *) continue ;; esac
    replace_all "$place" "\\" "\\\\" && replace_all "$encoded" '[' '\[' && set -- "$@" -o -path "$encoded"
  done
  choose_lister
  # shellcheck disable=SC2086
  set -- "$root" -type d '(' '(' "$@" ')' -prune -o '(' $output_tests ')' -prune $list_output ')' -o ! -type s
  # The first listing of a huge tree is cut short, and record.awk then gives up on it.
  if [ -s "$store/roots$root/.state/manifest" ]; then print_rows "$@"; else print_rows "$@" | head -n 500001; fi
}

# A row has the type, mode, owner, links, size, inode, times of modification and change, and the path.
choose_lister() {
  local facts='%m %U:%G %n %s %i %T@ %C@ %p\0' sample=''
  [ ! -s "$store/lister" ] || read -r sample <"$store/lister"
  # Some finds know -printf, but not all that it can print.
  [ -n "$sample" ] || { sample=$(find / -prune -printf '%y %U %C@')-; [ ! -O "$store" ] || printf '%s\n' "$sample" >"$store/lister"; }
  case $sample in
  'd '[0-9]*' '[0-9]*.[0-9]*) list_file="-printf$newline%y $facts" list_output="-printf${newline}x $facts" ;;
  *) list_file=-print0 list_output=-print0$newline-print0 ;;
  esac
} 2>/dev/null

# Takes find's arguments, without an action.
# shellcheck disable=SC2086
print_rows() {
  local row="%f %u:%g %h %s %i %Y %Z %n" option=-c
  choose_lister
  if [ "$list_file" != -print0 ]; then
    { find "$@" $list_file; [ $? -gt 1 ] || printf 'e end\0'; } 2>/dev/null | from_nul
  else
    stat -c %f / >/dev/null 2>&1 || option=-f row="%Xp %u:%g %l %z %i %Fm %Fc %N"
    { { find "$@" -print0; [ $? -gt 1 ] || printf '/.\0'; } | xargs -0 stat "$option" "$sep$row"; } 2>/dev/null | run_awk rows
  fi
}
