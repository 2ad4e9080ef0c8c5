# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Lists a root, and has record.awk keep what differs from the last listing.

scan_root() {
  local state="$store/roots$1/.state" day='' status
  [ -d "$state" ] || mkdir -p "$state" || return
  [ ! -s "$state/uncovered" ] || IFS=' ' read -r day _ <"$state/uncovered"
  [ "$day" != "${id%%-*}" ] || return 0
  [ -z "$day" ] || true >"$state/uncovered"
  [ "$1" != / ] || { echo "${id%%-*} it is the root directory" >"$state/uncovered"; return; }
  [ "$phase" != first ] || true >"$state/survey"
  # Each pass may find folders that have the name of output and are not, or repositories in output.
  for _ in 1 2 3 4 5 6 7 8; do
    # On ext4, a file that was emptied and filled in one go is flushed when it is closed.
    true >"$state/next" && true >"$state/changes" && list_root "$1" "$state" >>"$state/next" || return
    compare_listings "$state" >>"$state/changes" && [ ! -s "$state/recent" ] && { true >"$state/next"; return; }
    read_use
    reach_root=$1 reach_state=$state reach_day=${id%%-*} reach_budget=$use_budget run_awk record "$state/changes"
    status=$?
    [ "$status" -eq 10 ] || break
  done
  [ "$status" -eq 0 ] || return 1
  [ ! -s "$state/uncovered" ] || { rm -f "$state/next" "$state/changes"; return; }
  mv -f "$state/next" "$state/listing" && true >"$state/changes" || return
  [ ! -e "$state/survey" ] || rm -f "$state/survey"
}

# Prints the rows that went with -, and those that came with +. Succeeds if there are none.
compare_listings() {
  if [ -f "$1/listing" ] && [ ! -e "$1/survey" ]; then
    diff -a -U0 "$1/listing" "$1/next" || [ $? -eq 1 ] || echo '-e end'
    [ ! -s "$1/changes" ]
  else
    [ ! -f "$1/listing" ] || sed 's/^/-/' "$1/listing"
    sed 's/^/+/' "$1/next" && return 1
    echo '-e end' && return 1
  fi
}

# One row for each name: type, mode, owner, size, inode, time of change, then the path and a link's
# target. Output and git's objects get a row for the folder alone. The last row marks the end.
list_root() (
  local state="$2" start name
  exists "$1" || { echo 'e end'; exit; }
  if is_directory "$1"; then cd "$1" && start=. && set -- "$1" . || exit; else start=$1 && set -- "$1" "$1"; fi
  if [ "$start" = . ] && [ -s "$state/starts" ]; then while IFS= read -r name; do decode "$name/." && set -- "$@" "$decoded"; done <"$state/starts"; fi
  set -- "$@" -type d '(' -name .reach-trash -o -name .reach-store -o -name 'reach-guard-*' \
    -o -name 'reach-jobs-*' -o -name '.reach-copy-*' -o -name reach '(' -path '*/.git/reach' \
    -o -path '*/.git/worktrees/*' -o -path "./${state_root#"$1"/}" -o -path "./${trash#"$1"/}" ')'
  if is_within "$home" "$1"; then for name in $private_names; do set -- "$@" -o -path ".${home#"$1"}/$name"; done; fi
  set -- "$@" ')' -prune -o '(' -type d '(' '(' -name '[0-9a-f][0-9a-f]' -o -name pack ')'
  if [ "$1" = "$common_dir" ]; then
    set -- "$@" -path '*/objects/*'
  else
    set -- "$@" -path '*/.git/*objects/*' -o '(' -name .reach-trash
    for name in $output_names; do set -- "$@" -o -name "$name"; done
    set -- "$@" ')' ! -path '*/.git/*'
  fi
  shift && set -- "$@" ')' -prune -o ! -type s ')'
  # The first listing of a huge tree is cut short, and record.awk then gives up on it.
  if [ -f "$state/listing" ]; then print_rows "$@"; else print_rows "$@" | head -n 500001; fi
)

print_rows() {
  local row="%y %m %U:%G %s %i"
  if [ ! -s "$store/find" ]; then if find / -prune -printf '' 2>/dev/null; then echo gnu; else echo other; fi >"$store/find"; fi
  read -r value <"$store/find"
  if [ "$value" = gnu ]; then
    # A file that is too large to hold is known by what a rename leaves alone.
    { find "$@" '(' -size +262144k -printf "$row %T@$sep%p$sep\\0" -o -printf "$row %C@$sep%p$sep%l\\0" ')'; [ $? -gt 1 ] || printf 'e end\0'; } 2>/dev/null | from_nul
  else
    if stat -c %f / >/dev/null 2>&1; then value=-c row="%f %u:%g %s %i %Z$sep%n"; else value=-f row="%Xp %u:%g %z %i %Fc$sep%N"; fi
    { { find "$@" -print0; [ $? -gt 1 ] || printf '/\0'; } | xargs -0 stat "$value" "$sep$row"; } 2>/dev/null | run_awk rows
  fi
}
