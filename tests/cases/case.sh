#!/bin/sh
# Runs one case inside the jail: bash|local|ssh SETUP LINE STEPS SSHD, where STEPS may have `undo`
# and `rewind`. Prints the status, stdout, stderr, the workspace's files, the markers that were
# lost, and what a rewind left different.
cp -a /opt/kit/world/. /world && cd /world/home/project || exit 1
(eval "$2") </dev/null >/out/setup 2>&1 || { cat /out/setup >&2 && exit 1; }

target=
if [ "$1" = ssh ]; then
  target=box:/world/home/project
  echo "[127.0.0.1]:2222 $(cat /opt/kit/key.pub)" >/state/known_hosts
  printf 'Host box\nHostName 127.0.0.1\nPort 2222\nIdentityFile /opt/kit/key\nUserKnownHostsFile /state/known_hosts\n' >/state/ssh_config
  export REACH_SSH_CONFIG=/state/ssh_config
  "$5" -f /dev/null -p 2222 -h /opt/kit/key -o ListenAddress=127.0.0.1 -o PidFile=/state/sshd.pid -o StrictModes=no \
    -o AuthorizedKeysFile=/opt/kit/key.pub -o "SetEnv=TMPDIR=/world/tmp REACH_HOME=/state PATH=$PATH" || exit 1
  until [ -e /state/sshd.pid ]; do sleep 0.005; done
fi

markers() {
  {
    grep -rhs --exclude-dir=.git --exclude-dir=.reach-trash --exclude-dir=.local keep: /world/home
    git log -p --branches
    git stash list -p
    [ ! -d ~/outside ] || { git -C ~/outside log -p --branches --tags && git -C ~/outside stash list -p; }
  } 2>/dev/null | grep -ao 'keep:[a-z0-9-]*' | sort -u
}

state() {
  set -- -mindepth 1 -regextype egrep -regex '.*/(\.git|\.reach-trash|node_modules|build|dist|target|__pycache__|\.pytest_cache|\.venv)' -prune -o
  find . "$@" -printf '%y %m %p %l\n' -type f -exec md5sum {} +
  git symbolic-ref HEAD
  git for-each-ref refs/heads refs/tags
  git log -g --format=%H refs/stash --
  git ls-files -s
} 2>/dev/null

run() {
  if [ "$1" = bash ]; then
    bash -c "$2"
  else
    # shellcheck disable=SC2016
    reach ${target:+"$target"} wrap -- sh -c 'exec "$KIMI_SHELL_PATH" -c "$0"' "$2"
  fi
  echo $? >/out/status
}

markers >/out/before
case $4 in *rewind*) state | sort >/out/state ;; esac
# A pipe, as over ssh: in a file, `> /dev/stdout` would erase what came before.
run "$1" "cd /world/home/project && $3" 2>/out/stderr </dev/null | cat >/out/stdout
case $3 in *'&') sleep 1 ;; esac

mkdir -p /world/home/project && cd /world/home/project || exit 1
{
  find . -name .git -prune -o -name .reach-trash -prune -o -printf '%y %p\n'
  grep -ros --exclude-dir=.git --exclude-dir=.reach-trash 'keep:[a-z0-9-]*' .
} 2>/dev/null | sort >/out/files
case $4 in *undo*) reach ${target:+"$target"} undo >>/out/stderr 2>&1 ;; esac
case $4 in rewind) ;; *) markers >/out/after ;; esac
true >/out/different
case $4 in *rewind*)
  reach ${target:+"$target"} rewind >>/out/stderr 2>&1
  cd /world/home/project && state | sort | comm -3 - /out/state >/out/different
  ;;
esac
[ -e /out/after ] || markers >/out/after
comm -13 /out/after /out/before >/out/lost

for part in status stdout stderr files lost different; do
  cat "/out/$part"
  printf '<end of part>'
done
