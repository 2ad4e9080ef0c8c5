# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Stops a line, and says why. A verdict has a line "CODE subject" for each thing that was refused.

# Records the verdict $1 for the outer shell and ends the line. A job that outlived it speaks for itself.
stop_line() {
  local shell='' outer=''
  if [ -e "$folder/$id.pid" ] && { ! IFS=' ' read -r shell outer <"$folder/$id.pid" || is_alive "$outer"; }; then
    [ -e "$folder/$id.refused" ] || printf '%s' "$1" >"$folder/$id.refused" || explain_refusal "$1" '' >&2
  else
    explain_refusal "$1" 'This command did not run.' >&2
    shell=''
  fi
  stop_callers "$shell" 2>/dev/null
  exit 2
}

# Ends the processes that wait for this one, up to the line's shell $1 or to its background job. The
# outermost goes first, so that none of them sees another end and runs on.
stop_callers() {
  local callers='' caller="$$" jobs stopped='' status
  jobs=$newline$(cat "$folder/jobs")$newline
  while [ "$caller" != "$1" ] && [ "${caller:-0}" -gt 1 ]; do
    case $jobs in *"$newline$caller$newline"*) stopped=${stopped:-$newline$callers} ;; esac
    if IFS= read -r status <"/proc/$caller/stat"; then
      status=${status##*) } && status=${status#* } && caller=${status%% *}
    else
      caller=$(ps -o ppid= -p "$caller") && caller=${caller##* }
    fi
    callers=$caller$newline$callers
  done
  if [ -n "$1" ] && [ "$caller" = "$1" ]; then stopped=$callers; else stopped=$1$newline$stopped; fi
  # Scripts often trap TERM to clean up, and would then go on. An EXIT trap still runs in bash.
  # shellcheck disable=SC2086
  kill -s VTALRM $stopped
}

printable() {
  printf '%.300s' "$1" | tr -d '\001-\037\177'
}

# Prints the message for the verdict $1, then $2, and sets $code.
explain_refusal() {
  local line chosen='' liftable='' problem='' hint
  for line in $1; do
    case $line in
    'BLOCK_OUTSIDE /'* | 'BLOCK_SYSTEM /'*/* | "BLOCK_HOME $home/.ssh/"*) liftable=$liftable${line#* }$newline chosen=${chosen:-$line} ;;
    *) chosen=$line liftable='' && break ;;
    esac
  done
  explain "${chosen%% *}"
  [ -n "$problem" ] || { chosen='BLOCK_GUARD_FAILED its script' && explain BLOCK_GUARD_FAILED; }
  code=${chosen%%[: ]*}
  [ -z "$liftable" ] || hint="$hint $(advise_allowing "$liftable")"
  printf 'reach guard: %s: %s: %s\nhint: %s\n%s\n' "$code" "$(printable "${chosen#* }")" "$problem" "$hint" "$2"
}

# Names the paths of the list $1 if they are few, and else the folder around them if that is narrow.
advise_allowing() {
  local place paths='' count=0 around="${1%%"$newline"*}" words=''
  for place in $1; do
    until is_within "$place" "${around:-/}"; do around=${around%/*}; done
    is_within "$place" "$paths" || { [ $((count += 1)) -le 8 ] && paths=$paths$newline$place; }
  done
  case $count:$around in [123]:* | *:"$home") ;; *:/*/*) paths=$around ;; esac
  for place in $paths; do
    quote "$(printable "$place")"
    if [ -n "$can_allow" ]; then words="$words $quoted"; else words="$words --allow-path $quoted"; fi
  done
  # shellcheck disable=SC2016
  if [ -n "$can_allow" ]; then
    printf 'If it is meant, ask the operator to run `%s allow%s`, which works like --allow-path.' "$operator_command" "$words"
  else
    printf 'If it is meant, the operator can add%s, or the folder around it.' "$words"
  fi
}

give_refusal() {
  explain_refusal "$1" "$2" >&2
  report "$code"
  exit 2
}

# $outcomes and the transaction say whether there is something to undo. A + asks reach to tidy the store.
report() {
  if [ -d "$entry" ] || [ -n "$outcomes" ]; then set -- "$1 $id"; fi
  ! is_tidying_due || set -- "$1+"
  if [ -s "$folder/$id.unconfined" ]; then set -- "$1;$(sort -u "$folder/$id.unconfined" | tr '\n' ' ')" && rm -f "$folder/$id.unconfined"; fi
  printf '%s\n' "$1" >&9
}
