# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# The outer shell of a line. It takes the checkpoints, and has the last word, so a refusal cannot
# be hidden. Its functions take the armed folder and the settings first.

# Then come the preflight, the paths outside that the line names, the words that start its command,
# and that command.
guard_line() {
  reach_is_stopped=''
  trap reach_is_stopped=1 HUP INT TERM
  (begin_line "$@") || { [ -z "$reach_is_stopped" ] || exit 143; exit 2; }
  # The outer shell stays quiet when the inner one dies of a signal.
  {
    (shift 4 && start_command "$@" 2>&8 8>&- 9>&-)
    set -- "$?"
  } 8>&2 2>/dev/null
  trap '' HUP INT TERM
  end_line "$@"
}

start_command() {
  [ -z "$reach_is_stopped" ] || exit 143
  # dash has another letter for the limit on file locks.
  # shellcheck disable=SC3045
  [ ! -f /proc/self/limits ] || { ulimit -x "$reach_agent_mark" || ulimit -w "$reach_agent_mark"; } 2>/dev/null
  reach_start=$1 && shift
  command -v "$1" >/dev/null || [ -e "$1" ] || { printf 'reach: %s: command not found\n' "$1" >&2 && exit 127; }
  eval "$reach_start"' "$@"'
}

begin_line() {
  local place
  prepare
  # A folder that has filled up counts as gone, so that reach arms another.
  [ -z "$has_calls" ] || printf '%s' "$2" 2>/dev/null >"$folder/$id" || { rm -f "$folder/$id"; echo UNARMED >&9; exit 2; }
  for place in $4; do created "$place"; done
  find_roots
  start_checkpoint "$$" "$roots" 2>/dev/null || verdict=$(checkpoint_failure)
  # Removing things has to stay possible on a full disk. Each removal is then judged by itself.
  [ -z "$verdict" ] || [ "$kind" = removal ] || refuse_line
  stage=preflight
  [ -z "$3" ] || passes run_probes look "$3" || refuse_line
  [ -z "$gaps" ] || new_gaps >"$folder/$id.gaps"
  [ -z "$has_calls" ] || write_entry "$2" >"$folder/$id" || { verdict="BLOCK_GUARD_FAILED cannot write in $folder" && refuse_line; }
}

refuse_line() {
  rm -f "$folder/$id"
  finish_checkpoint "$$" "$roots" 2>/dev/null
  confirm_own_paths
  give_refusal "$verdict" 'No part of the line ran.'
}

# The line's entry script. The line's own shell reads it too, as far as the `return`.
# shellcheck disable=SC2016
write_entry() {
  local name
  printf 'reach_entry=%s' "$folder/$id"
  path=$workspace/- quoted=''
  ! is_held || quote "$workspace"
  # quick.sh does not know the places that are protected inside a workspace.
  for name in "$home" "$state_root" "$folder" $temps; do ! is_within "$name" "$workspace" || quoted=''; done
  printf ' reach_root=%s' "$quoted"
  quote "${unheld:+$unheld$newline}" && printf ' reach_unheld=%s\n' "$quoted"
  printf 'case $0 in %s) ;; *) . %s && return ;; esac\n%sguard_state() { ' "$folder/$id" "$folder/quick.sh" "$1"
  for name in state_root store annex held unheld; do eval "quote \"\$$name\"" && printf '%s=%s; ' "$name" "$quoted"; done
  quote "$reach_script"
  printf '[ -z "$reach_is_late" ] && [ -e "$0.pid" ] || held=; }\nreach_is_late=\n. %s\nguard_call "$@"\n' "$quoted"
}

# $1: the line's status.
end_line() {
  local news=''
  prepare
  [ -z "$has_background" ] || await_job
  [ -z "$has_calls" ] || [ -z "$has_background$own_paths" ] || rm -f "$folder/$id.pid"
  confirm_own_paths
  if [ -d "$entry" ] && ! has_running_job; then
    # A confined line cannot use sudo, but could write both this mark and that script.
    if [ -e "$entry/privileged" ] && [ -z "$is_sheltered" ]; then sudo -n /bin/sh "$folder/$id" --seal; else seal; fi >/dev/null 2>&1
  fi
  [ ! -f "$folder/$id.gaps" ] || { news=$(cat "$folder/$id.gaps") && rm -f "$folder/$id.gaps"; }
  end_checkpoint "$$" || news='the checkpoint after this line failed; the next one will record what it changed'
  [ -z "$has_calls" ] || [ -n "$has_background" ] || rm -f "$folder/$id" "$folder/$id.pid"
  [ ! -d "$folder/$id.bin" ] || rm -r "$folder/$id.bin"
  notice "$news" >&2
  if [ -e "$folder/$id.refused" ]; then
    give_refusal "$(cat "$folder/$id.refused")" 'The line was stopped there. Its earlier parts did run, if it has any.'
  fi
  report "$code"
  exit "$1"
}

has_running_job() {
  [ -n "$has_background" ] && is_alive "$(tail -n 1 "$folder/jobs" 2>/dev/null)"
}

# Gives a background job a moment to be judged, so that the model hears of the outcome.
await_job() {
  for _ in 1 2 3 4 5; do
    has_running_job && [ ! -e "$folder/$id.refused" ] && sleep 0.02 || return 0
  done
}

# Sets $code, and prints one notice at most: what cannot be undone, else the news $1, else what is kept.
# shellcheck disable=SC2016
notice() {
  local outcome loss count name first='' total=0 has_git='' is_worth_saying="$has_calls" kept='' said="$1" lost=''
  code=ALLOW_HARMLESS
  [ -z "$has_calls" ] || code=ALLOW_NOTHING_LOST
  for outcome in $outcomes $(if [ -d "$entry" ]; then each_step describe_step "$entry"; fi); do
    loss=${outcome%% *} && outcome=${outcome#* } && count=${outcome%% *} name=${outcome#* }
    case $loss in
    unheld) if [ -n "$lost" ]; then lost="${lost% and more} and more"; elif [ ! -d "$entry" ]; then lost=$(printable "${name#"$workspace"/}"); fi ;;
    pushed) code=SNAPSHOT_GIT said="kept the commit that the push replaced; \`$(printable "$name")\` puts it back" ;;
    git) has_git=1 is_worth_saying=1 ;;
    deferred) code=ALLOW_UNCHECKED ;;
    *)
      [ "$count:$name" = "1:$workspace/$first" ] || first=${first:-${name#"$workspace"/}} total=$((total + count))
      [ "$loss" = grown ] || is_worth_saying=1
      ;;
    esac
  done
  [ "$total" -eq 0 ] || has_git=$has_git$discards_work
  case ${has_git:+1}:$total in
  1:*) code=SNAPSHOT_GIT kept='the work that git discarded' ;;
  :0) [ "$code" = ALLOW_UNCHECKED ] || [ -n "$lost" ] || outcomes='' ;;
  :1) code=RELOCATE_FILES kept=$first ;;
  *) code=RELOCATE_FILES kept="$first and more" ;;
  esac
  case $kept in *[![:print:]]*) kept=$(printable "$kept") ;; esac
  [ -z "$lost" ] || said="no checkpoint held $lost, so what the line did to it cannot be undone"
  [ -n "$said$is_briefed" ] || [ -z "$kept" ] || [ -z "$is_worth_saying" ] || said="kept $kept (\`$operator_command undo $id\`)"
  [ -z "$said" ] || printf 'reach guard: %s\n' "${said% }"
}

describe_step() {
  local item
  if [ -f "$1/pushed" ]; then
    IFS= read -r item <"$1/pushed" && printf 'pushed 1 %s\n' "$item"
  else
    { IFS= read -r item && if read -r _; then printf 'lost 2 '; else printf 'lost 1 '; fi && printf '/%s\n' "${item#*/}"; } <"$1/items"
  fi
}

# begin_change PROCESS WHAT-WAS-SPARED TOOL PATH...
begin_change() {
  local process="$1" spared="$2"
  shift 2
  find_roots
  start_checkpoint "$process" "$roots" 2>/dev/null || give_refusal "$(checkpoint_failure)" "$spared"
  intent=copy
  passes assess "$@" && return
  finish_checkpoint "$process" "$roots" 2>/dev/null
  give_refusal "$verdict" "$spared"
}

# Then come the id of the process that copies, and a file that lists what it will replace.
guard_copy() {
  prepare
  # shellcheck disable=SC2046
  begin_change "$3" 'Nothing was copied.' 'reach cp' $(cat "$4")
  report RELOCATE_FILES
}

# Then come the path that a file tool is about to write, and the id of the process that will.
guard_write() {
  prepare
  begin_change "${4:-0}" 'The file was not changed.' '>' "$3"
  follow "$3" && classify
  if [ "$zone" = area ] && [ -s "$path" ] && { is_held || [ -d "$entry" ]; }; then outcomes=lost && report RELOCATE_FILES; else report ALLOW_NOTHING_LOST; fi
}

# Then come the id that guard_write had, and the same process.
guard_written() {
  prepare
  case $3 in '' | *[!0-9a-f-]*) return 0 ;; esac
  id=$3 entry=$annex/$3
  confirm_own_paths
  [ ! -d "$entry" ] || seal
  end_checkpoint "${4:-0}"
  return 0
} >/dev/null 2>&1
