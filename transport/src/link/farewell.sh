# shellcheck shell=sh
# Runs on this machine. If reach lets go of stdin without saying that the target is tidy, this logs
# in with its arguments and sends the script. It tries again for $REACH_LIMIT seconds, but only while
# the network is at fault: a refused login must not be repeated.
read -r _ && exit
script=$REACH_SCRIPT limit=$REACH_LIMIT
unset REACH_SCRIPT REACH_LIMIT
deadline=$(($(date +%s) + limit))
until said=$(printf '%s\n' "$script" | "$@" 2>&1) || [ "$(date +%s)" -gt "$deadline" ]; do
  case $said in
    *'Permission denied'*) exit ;;
    *'Connection '* | *'timed out'* | *unreachable* | *'No route'* | *'not resolve'*) sleep 2 ;;
    *) exit ;;
  esac
done
