# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.

# Sets $value to the folder of all stores, for the home $1.
state_folder() {
  case ${XDG_STATE_HOME-} in /*) value=$XDG_STATE_HOME/reach ;; *) value=$1/.local/state/reach ;; esac
}
