# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What the agent has made outside the workspace during this launch, and so may change and remove.
# The store's file own/LAUNCH has the id of the line and the path.

read_own_paths() {
  local record
  own_paths=''
  [ -n "$launch" ] && [ -f "$store/own/$launch" ] || return 0
  while IFS= read -r record; do
    own_paths=$own_paths$newline${record#*"$sep"}
    [ "${record%%"$sep"*}" != "$id" ] || made_here=$made_here$newline${record#*"$sep"}
  done <"$store/own/$launch"
}

# The operand $1 is about to be made, with the directories that lead to it, if it is not there.
created() {
  locate "$1"
  [ -n "$launch" ] && [ "$stage" != check ] && [ -z "$is_hidden" ] && ! exists "$path" || return 0
  until exists "${path%/*}/"; do path=${path%/*}; done
  claim_path
} 2>/dev/null

claim_path() {
  classify
  case $zone:$path in *"$newline"*) return 0 ;; BLOCK_OUTSIDE:* | BLOCK_SYSTEM:* | BLOCK_HOME:*) ;; *) return 0 ;; esac
  [ -d "$store/own" ] || (umask 077 && mkdir -p "$store/own") || return 0
  printf '%s\n' "$id$sep$path" >>"$store/own/$launch" && own_paths=$own_paths$newline$path
  return 0
}

# Forgets what is not there after all, so that another program's file cannot take its place.
confirm_own_paths() {
  local record confirmed='' has_gaps=''
  [ -n "$own_paths" ] || return 0
  while IFS= read -r record; do
    if exists "${record#*"$sep"}" || [ -e "$folder/${record%%"$sep"*}.pid" ]; then confirmed=$confirmed$record$newline; else has_gaps=1; fi
  done <"$store/own/$launch"
  [ -z "$has_gaps" ] || printf '%s' "$confirmed" >"$store/own/$launch"
}
