# shellcheck shell=sh
# Ends ssh's process group ($1) and removes its socket folder ($2) once reach lets go of stdin,
# which happens even when reach is killed.
read -r _
kill -TERM "-$1"
rm -rf -- "$2"
