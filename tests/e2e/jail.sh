#!/bin/sh
# Runs one guard case inside the jail: bash|local|ssh LINE [undo] SSHD
# Prints the status, stdout, stderr, the workspace's files, and the markers that were lost.
cp -a /opt/kit/world/. /world && cd /world/home/project || exit 1

target=
if [ "$1" = ssh ]; then
  target=box:/world/home/project
  echo "[127.0.0.1]:2222 $(cat /opt/kit/key.pub)" >/state/known_hosts
  printf 'Host box\nHostName 127.0.0.1\nPort 2222\nIdentityFile /opt/kit/key\nUserKnownHostsFile /state/known_hosts\n' >/state/ssh_config
  export REACH_SSH_CONFIG=/state/ssh_config
  "$4" -f /dev/null -p 2222 -h /opt/kit/key -o ListenAddress=127.0.0.1 -o PidFile=/state/sshd.pid -o StrictModes=no \
    -o AuthorizedKeysFile=/opt/kit/key.pub -o 'SetEnv=TMPDIR=/world/tmp REACH_HOME=/state' || exit 1
  until [ -e /state/sshd.pid ]; do sleep 0.01; done
fi

markers() {
  {
    grep -rhs --exclude-dir=.git --exclude-dir=.reach-trash keep: /world/home
    git log -p --branches
    git stash list -p
  } 2>/dev/null | grep -ao 'keep:[a-z0-9-]*' | sort -u
}
markers >/out/before

run() {
  if [ "$1" = bash ]; then
    bash -c "$2"
  else
    # shellcheck disable=SC2016
    /opt/kit/reach ${target:+"$target"} wrap -- sh -c 'exec "$KIMI_SHELL_PATH" -c "$0"' "$2"
  fi
  echo $? >/out/status
}
# A pipe, as over ssh: in a file, `> /dev/stdout` would erase what came before.
run "$1" "cd /world/home/project && $2" 2>/out/stderr | cat >/out/stdout
case $2 in *'&') sleep 1 ;; esac

mkdir -p /world/home/project && cd /world/home/project || exit 1
{
  find . -name .git -prune -o -name .reach-trash -prune -o -printf '%y %p\n'
  grep -ros --exclude-dir=.git --exclude-dir=.reach-trash 'keep:[a-z0-9-]*' .
} 2>/dev/null | sort >/out/files
[ -z "$3" ] || /opt/kit/reach ${target:+"$target"} undo --force >/dev/null 2>&1

for part in status stdout stderr files; do
  cat "/out/$part"
  printf '<end of part>'
done
markers | comm -13 - /out/before
