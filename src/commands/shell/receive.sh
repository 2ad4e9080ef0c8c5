# shellcheck shell=sh
# Saves stdin as the private temp file $1, and prints its path.
umask 077
set -C
for place in /tmp /var/tmp /dev/shm; do
  if true >"$place/$1"; then cat >>"$place/$1" && printf %s "$place/$1" && exit; fi
done
exit 1
