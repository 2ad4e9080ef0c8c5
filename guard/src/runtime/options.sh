# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Reads a command's options as its rule describes them, like `rules/options.rs`.

# Sorts the arguments into $flags, and the lists $values and $operands. $sep stands for an empty one.
scan() {
  local word awaited='' has_options=1
  flags=' ' operands='' values=''
  for word; do
    [ -z "$awaited" ] || { note_value "$awaited" "$word" && awaited='' && continue; }
    case $has_options:$word in
    1:--) has_options='' ;;
    1:-?*) read_option "$word" || awaited=$value ;;
    *) encode "$word" && operands=$operands${encoded:-$sep}$newline ;;
    esac
  done
}

# Sets $leading to the number of arguments that are options, or their values, before the first operand.
scan_leading() {
  flags=' ' values='' leading=0
  while :; do
    case ${1-} in --) leading=$((leading + 1)) && return ;; -?*) ;; *) return 0 ;; esac
    read_option "$1" || [ $# -lt 2 ] || { shift && note_value "$value" "$1" && leading=$((leading + 1)); }
    shift && leading=$((leading + 1))
  done
}

# Notes the options in the word $1. Fails, with the key in $value, if the next word is its value.
read_option() {
  local rest="${1#-}" letter
  case $1 in --*) read_long_option "${1#--}"; return ;; esac
  while [ -n "$rest" ]; do
    letter=${rest%"${rest#?}"} rest=${rest#?}
    flags="$flags$letter "
    case $rule_attached in *"$letter"*) return 0 ;; esac
    case $rule_valued in *"$letter"*) value=$letter && [ -n "$rest" ] && note_value "$letter" "$rest"; return ;; esac
  done
}

read_long_option() {
  local name="${1%%=*}" all=" $rule_long " found
  case $all in
  *" $name "*) found=$name ;;
  *" $name:"*) found=$name: ;;
  *" $name="*) found=${all#*" $name="} ;;
  *" $name"*) found=$name${all#*" $name"} ;;
  *) found=$name ;;
  esac
  found=${found%% *} && found=${found#*=} && value=${found%:} && flags="$flags$value "
  case $1 in *=*) note_value "$value" "${1#*=}" ;; *) [ "$found" = "$value" ] ;; esac
}

note_value() {
  encode "$2" && values=$values$newline$1=$encoded
}

# Sets $value to the last value of the option $1. Fails if it has none.
value_of() {
  case $values in *"$newline$1="*) ;; *) value='' && return 1 ;; esac
  value=${values##*"$newline$1="} && decode "${value%%"$newline"*}" && value=$decoded
}

# Like value_of, for an option that applies to some operands only if it is given twice.
only_value_of() {
  case $values in *"$newline$1="*"$newline$1="*) refuse BLOCK_UNDETERMINED "$tool with two folders to write in" ;; esac
  value_of "$1"
}

# Whether one of the keys in $1, which has spaces between them, was given.
has() {
  local key IFS=' '
  for key in $1; do
    case $flags in *" $key "*) return 0 ;; esac
  done
  return 1
}

has_action() {
  local action IFS=' '
  for action in $rule_actions; do
    case $action in *\*) action=${action%?} ;; *) action=$action$newline ;; esac
    case $newline$operands in *"$newline$action"*) return 0 ;; esac
  done
  return 1
}

# Judges the arguments by the rule that was looked up last.
apply_rule() {
  scan "$@"
  ! has "$rule_unless" && { [ -z "$rule_with$rule_actions" ] || has "$rule_with" || has_action; } || return 0
  case $rule_judge in each_operand*) eval "$rule_judge" ;; *) eval "$rule_judge"' "$@"' ;; esac
}

# Calls $1 with each operand, and $2.
each_operand() {
  local operand
  for operand in $operands; do [ "$operand" = "$sep" ] || { decode "$operand" && "$1" "$decoded" "${2-}"; }; done
}

drop_first_operand() {
  operands=${operands#*"$newline"}
}

# Takes the last of $operands as $destination, and leaves the rest.
split_destination() {
  operands=${operands%"$newline"}
  destination=${operands##*"$newline"}
  operands=${operands%"$destination"}
  decode "$destination" && destination=$decoded
}

# Sets $reach_count to the number of arguments between the wrapper $1 and its command.
count_wrapper_arguments() {
  local leading flags values value encoded rule_valued rule_attached rule_long rule_operands
  local newline="$reach_newline" newline_mark=''
  wrapper_rule "${1##*/}" && shift || return
  reach_count=$#
  while scan_leading "$@" && shift "$leading" && [ $# -gt 0 ]; do
    case $flags:$1 in *' a ':arm64* | *' a ':x86_64* | *:*=* | *:-) ;; *) [ $((rule_operands -= 1)) -ge 0 ] || break ;; esac
    shift
  done
  reach_count=$((reach_count - $#))
}
