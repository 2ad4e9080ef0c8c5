# shellcheck shell=sh disable=SC2154
# Starts a person's shell. Set before this text: workspace, fallback, and the function `exports`.
rm -f "$0"
for name in ${REACH_LOCAL_VARIABLES-}; do unset "$name"; done
unset REACH_LOCAL_VARIABLES
exports
cd "$workspace" || exit
[ -x "${SHELL-}" ] || SHELL=$fallback
export SHELL
exec "$SHELL" -l
