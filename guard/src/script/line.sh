# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# The outer shell of a guarded line. It has the last word, so a refusal cannot be hidden.
# Its functions take the armed folder, the report prefix and the settings first.

# Then come the preflight and the command that runs the rewritten line.
guard_line() {
  (begin_line "$@") || exit 2
  # The outer shell stays quiet when the inner one dies of a signal.
  {
    (shift 4 && exec "$@" 2>&8 8>&- 9>&-)
    set -- "$?" "$2"
  } 8>&2 2>/dev/null
  end_line "$@"
}

begin_line() {
  guard_settings
  prefix=$2
  # shellcheck disable=SC2016
  printf '%s. %s\nguard_call "$@"\n' "$3" "$folder/guard.sh" 2>/dev/null >"$folder/$id" ||
    give_refusal "BLOCK_GUARD_FAILED cannot write in $folder" 'No part of the line ran.'
  [ -n "$4" ] || return 0
  prepare
  is_preflight=1
  passes run_probes look "$4" && return
  rm -f "$folder/$id"
  give_refusal "$verdict" 'No part of the line ran.'
}

# $1: the line's status, $2: the report prefix.
end_line() {
  prefix=$2
  prepare
  [ -z "$has_background" ] || await_jobs
  seal >/dev/null 2>&1
  if [ -e "$folder/$id.refused" ]; then
    rm -f "$folder/$id.pid"
    notice >&2
    give_refusal "$(cat "$folder/$id.refused")" 'The line was stopped there. Its earlier parts did run, if it has any.'
  fi
  if [ -n "$has_background" ]; then rm -f "$folder/$id.pid"; else rm -f "$folder/$id" "$folder/$id.pid"; fi
  notice >&2
  report "$code"
  exit "$1"
}

# Gives background jobs a moment to be judged, so that the model hears of the outcome.
await_jobs() {
  for _ in 1 2 3 4 5; do
    job=$(tail -n 1 "$folder/jobs") && kill -0 "$job" && [ ! -e "$folder/$id.refused" ] && sleep 0.02 || return 0
  done
} 2>/dev/null

# Records the verdict $1 for the outer shell and ends the line. A job that outlived it speaks for itself.
stop_line() {
  shell='' outer=''
  if [ -e "$folder/$id.pid" ] && { ! IFS=' ' read -r shell outer <"$folder/$id.pid" || kill -0 "$outer" 2>/dev/null; }; then
    [ -e "$folder/$id.refused" ] || printf '%s' "$1" >"$folder/$id.refused" || explain_refusal "$1" '' >&2
  else
    explain_refusal "$1" 'This command did not run.' >&2
    shell=''
  fi
  stop_callers 2>/dev/null
  exit 2
}

# Ends the processes that wait for this one, up to the line's $shell or to its background job. The
# outermost goes first, so that none of them sees another end and runs on.
stop_callers() {
  callers='' caller=$$ jobs=$newline$(cat "$folder/jobs")$newline stopped=''
  while [ "$caller" != "$shell" ] && [ "${caller:-0}" -gt 1 ]; do
    case $jobs in *"$newline$caller$newline"*) stopped=${stopped:-$newline$callers} ;; esac
    if IFS= read -r status <"/proc/$caller/stat"; then
      status=${status##*) } && status=${status#* } && caller=${status%% *}
    else
      caller=$(ps -o ppid= -p "$caller") && caller=${caller##* }
    fi
    callers=$caller$newline$callers
  done
  if [ -n "$shell" ] && [ "$caller" = "$shell" ]; then stopped=$callers; else stopped=$shell$newline$stopped; fi
  # Scripts often trap TERM to clean up, and would then go on. An EXIT trap still runs in bash.
  # shellcheck disable=SC2086
  kill -s VTALRM $stopped
}

printable() {
  printf '%.300s' "$1" | tr -d '\001-\037\177'
}

# Prints the message for a verdict, "CODE subject", and sets $code.
explain_refusal() {
  code=${1%% *} problem=''
  explain "$code"
  [ -n "$problem" ] || { code=BLOCK_GUARD_FAILED && explain "$code" && set -- "$code its script" "$2"; }
  printf 'reach guard: %s: %s: %s\nhint: %s\n%s\n' "$code" "$(printable "${1#* }")" "$problem" "$hint" "$2"
}

give_refusal() {
  explain_refusal "$1" "$2" >&2
  report "$code"
  exit 2
}

report() {
  if [ -n "${entry-}" ] && [ -d "$entry" ]; then set -- "$1 $id"; fi
  printf '%s%s\n' "$prefix" "$1" >&9
}

# Prints one line about what the transaction holds, and sets $code.
notice() {
  code=ALLOW_NOTHING_LOST kept=''
  [ -d "$entry" ] || return 0
  code=RELOCATE_FILES
  each_step notice_step "$entry"
  case $kept in *[![:print:]]*) kept=$(printable "$kept") ;; esac
  # shellcheck disable=SC2016
  printf 'reach guard: kept %s in the trash (`reach undo %s`); the operator frees the space with `reach trash purge`\n' "${kept:-data}" "$id"
}

notice_step() {
  if [ -f "$1/repository" ]; then
    code=SNAPSHOT_GIT kept='the work that git discarded'
  elif [ "$code" = RELOCATE_FILES ]; then
    {
      IFS= read -r item && item=/${item#*/}
      if [ -n "$kept" ] || read -r _; then more=' and more'; else more=''; fi
    } <"$1/items"
    first_kept=${first_kept:-${item#"$workspace"/}}
    kept=$first_kept$more
  fi
}

# Then comes the path that a file tool is about to replace.
guard_write() {
  prefix=$2
  prepare
  intent=copy
  passes assess '>' "$4" || give_refusal "$verdict" 'The file was not changed.'
  notice >/dev/null
  report "$code"
}

# Then comes the id of the transaction that guard_write made.
guard_written() {
  prepare
  entry=$trash/$4
  case $4 in '' | *[!0-9a-f-]*) ;; *) seal >/dev/null 2>&1 ;; esac
}
