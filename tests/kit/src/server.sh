# shellcheck shell=sh
# Builds a test server's files: ROOT CONFIG WORKSPACE PASSWORD BUSYBOX ZSH FISH TCSH BWRAP MKSH YASH
set -eu
mkdir "$1"
cd "$1"
mkdir -p app home/.ssh tmp etc busybox/bin busybox/dev busybox/proc busybox/srv busybox/tmp
ssh-keygen -q -t ed25519 -N '' -C '' -f etc/host_key
ssh-keygen -q -t ecdsa -N '' -C '' -f etc/other_host_key
printf '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n' >home/.gitconfig
touch home/.ssh/authorized_keys

cp "$5" busybox/bin/busybox
for applet in $("$5" --list); do [ "$applet" = busybox ] || ln -s busybox "busybox/bin/$applet"; done

# Without a group `tty`, sshd leaves a terminal to the only group that this namespace has.
echo "users:x:$(id -g):" >etc/group
hash=$(openssl passwd -6 "$4")
for account in bash:/bin/bash dash:/bin/dash "zsh:$6" "fish:$7" "tcsh:$8" "mksh:${10}" "yash:${11}" busybox:/bin/sh nosh:/bin/sh; do
  echo "${account%%:*}:$hash:$(id -u):$(id -g)::/srv/home:${account#*:}" >>etc/passwd
  echo "${account#*:}" >>etc/shells
done

cat >etc/sshd_config <<END
$2
ListenAddress 127.0.0.1
HostKey /srv/etc/host_key
HostKey /srv/etc/other_host_key
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxStartups 100
Match User busybox
  ForceCommand exec $9 --ro-bind /srv/busybox / --dev /dev --bind /proc /proc --tmpfs /srv --bind $3 $3 --bind /srv/home /srv/home --bind /tmp /tmp /bin/sh -c "\$SSH_ORIGINAL_COMMAND"
Match User nosh
  ForceCommand PATH=/nowhere; eval "\$SSH_ORIGINAL_COMMAND"
END
