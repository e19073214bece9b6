#!/usr/bin/env bash
# Runs in the guest of ./dev test-vm: sets it up as a distribution would, then tests as an ordinary user.
set -u
export PATH=/usr/sbin:/usr/bin LANG=C.UTF-8
checkout=$1
cgroups=/sys/fs/cgroup
manager=$cgroups/user.slice/user-1000.slice/user@1000.service
failures=0

# as_user CGROUP COMMAND...
as_user() (
  echo $BASHPID >"$1/cgroup.procs"
  cd /home/tester/work || exit
  exec setpriv --reuid 1000 --regid 1000 --clear-groups env HOME=/home/tester XDG_RUNTIME_DIR=/run/user/1000 "${@:2}"
)

check() {
  local started=$SECONDS result=ok
  "${@:2}" || { result=FAILED && failures=$((failures + 1)); }
  echo "test-vm: $result: $1 ($((SECONDS - started)) s)"
}

set_up() {
  printf 'root:x:0:0::/root:/bin/sh\ntester:x:1000:1000::/home/tester:/bin/sh\n' >/etc/passwd
  printf 'root:x:0:\ntester:x:1000:\n' >/etc/group
  printf '%032x\n' 1 >/etc/machine-id
  touch /etc/resolv.conf /etc/hosts
  # Modules are loaded on demand, as they are for a user.
  printf '#!/bin/sh\nexec /usr/sbin/modprobe -d "%s" "$@"\n' "$checkout/build/vm/kernel" >/run/modprobe
  install -m 755 /run/modprobe /etc/modprobe
  echo /etc/modprobe >/proc/sys/kernel/modprobe
  ip link set lo up

  # A login session, which the user cannot change; a delegated cgroup; and the user's own systemd.
  mkdir -p $cgroups/{session,delegated} $manager /run/systemd/system /run/user/1000 /home/tester/work
  for parent in $cgroups $cgroups/user.slice ${manager%/*}; do echo '+memory +pids +cpu' >"$parent/cgroup.subtree_control"; done
  for given in $cgroups/delegated $manager; do chown tester "$given"/{,cgroup.procs,cgroup.threads,cgroup.subtree_control}; done
  chown -R tester: /run/user/1000 /home/tester
  as_user $manager /usr/lib/systemd/systemd --user --log-level=err &
}

probe_passes() {
  as_user "$1" "$checkout/build/weir" probe | tee /run/probe | grep -E '^(FAIL|UNSUPPORTED)|^ +\(|passed'
  grep -q ' 0 failed' /run/probe
}

# hits LIMIT ENFORCER SCRIPT PREFIX...: SCRIPT, run by weir behind PREFIX, hits LIMIT, which ENFORCER holds.
hits() {
  local limit=$1 enforcer=$2 hog=$3 receipt=/home/tester/receipt.json
  "${@:4}" "$checkout/build/weir" run -q --limit "$limit" --limit wall_time=30s --receipt $receipt -- sh -c "$hog"
  grep -q "\"limit\":\"${limit%=*}\"" $receipt && grep -qE "\"${limit%=*}\":\{[^}]*\"$enforcer\"" $receipt
}

limits_rest_on_cgroup_v2() {
  hits memory=32MiB cgroup-v2 'tail /dev/zero' "$@" &&
    hits processes=5 cgroup-v2 'for i in 1 2 3 4 5 6; do sleep 9 & done' "$@" &&
    hits cpu_time=300ms cgroup-v2 'while :; do :; done' "$@" &&
    hits cpus=0.1 cgroup-v2 'timeout 1 sh -c "while :; do :; done"' "$@"
}

nothing_is_left_in() {
  [[ -z $(find "$1" -mindepth 1 -type d) && -z $(cat "$1/cgroup.subtree_control") ]]
}

set_up
echo "test-vm: Linux $(uname -r)"
check "the probe passes in a login session" probe_passes $cgroups/session
check "limits hold in a delegated cgroup" limits_rest_on_cgroup_v2 as_user $cgroups/delegated
check "the delegated cgroup is as it was" nothing_is_left_in $cgroups/delegated
check "the user's systemd is up" as_user $cgroups/session timeout 60 sh -c 'until busctl --user status >/dev/null 2>&1; do sleep 1; done'
mkdir $manager/terminal.scope && chown -R tester $manager/terminal.scope
# The shell stays, so that weir is not alone in its cgroup and must ask.
# shellcheck disable=SC2016
check "limits hold through the user's systemd" limits_rest_on_cgroup_v2 as_user $manager/terminal.scope sh -c '"$@"; exit $?' sh
check "capture, limits without cgroups, sockets and overlays" as_user $cgroups/session "$checkout/build/tests/e2e_launcher" --gtest_color=no \
  --gtest_filter='Network.*:Limits.*/NoCgroups:Files.AHostSocket*:Files.ThePolicy*:Overlay.ApplyingSome*'

# For the last checks, systemd takes this process's place as PID 1.
source "$checkout/tests/vm/service.bash"
install_service
{
  check "the service starts, allows and denies" service_starts
  check "it refuses a broken policy, and takes up a new one" service_reloads
  check "it comes back after SIGKILL, and its log verifies" service_recovers
  if ((failures == 0)); then echo "test-vm: passed"; else cat /run/service.log && echo "test-vm: $failures failed"; fi
  echo o >/proc/sysrq-trigger
} &
exec /usr/lib/systemd/systemd --unit=weir.service --log-level=err --show-status=no
