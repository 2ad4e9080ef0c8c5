# shellcheck shell=sh
# Builds a machine with a real sudo, as the root of a user namespace: KIT RULE FILES SCRIPT.
# FILES runs as its root, and SCRIPT as its user, whom sudo lets run the commands in RULE.
set -eu
mount -t tmpfs -o mode=755 none /mnt
cd /mnt
mkdir -p etc/pam.d dev proc run var opt/kit opt/sudo world state
mkdir -m 1777 tmp
for folder in usr bin sbin lib lib64 etc/alternatives; do
  [ -e "/$folder" ] || continue
  mkdir "$folder" && mount --rbind "/$folder" "$folder" && mount -o remount,bind,ro "$folder"
done
mount --bind "$1" opt/kit && mount -o remount,bind,ro opt/kit
for device in null zero urandom; do touch "dev/$device" && mount --bind "/dev/$device" "dev/$device"; done
ln -s /proc/self/fd dev/fd
mount -t proc none proc

printf '%s\n' root:x:0:0::/:/bin/sh tester:x:1000:1000::/world/home:/bin/sh >etc/passwd
printf '%s\n' root:x:0: tester:x:1000: >etc/group
printf '%s required pam_permit.so\n' auth account session >etc/pam.d/sudo
printf 'Defaults !fqdn\ntester ALL=(ALL) NOPASSWD: %s\n' "$2" >etc/sudoers
chmod 440 etc/sudoers
install -m 4755 /usr/bin/sudo opt/sudo/
cp -R opt/kit/world/. world
chown -hR 1000:1000 world state

PATH=/opt/sudo:/usr/bin:/bin:/usr/sbin:/opt/kit/bin
export PATH HOME=/world/home TMPDIR=/world/tmp REACH_HOME=/state
chroot . sh -ec "$3"
exec chroot . setpriv --reuid=1000 --regid=1000 --clear-groups sh -c "cd ~/project && $4"
