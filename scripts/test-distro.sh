#!/usr/bin/env bash
# Runs the README's commands on a fresh clone in a bare Debian: ./dev test-distro bookworm|trixie [COMMAND]
source scripts/common.bash

if ((EUID != 0 || $# < 1 || $# > 2)) || [[ ! $1 =~ ^[a-z]+$ ]]; then
  echo "usage: sudo ./dev test-distro bookworm|trixie [COMMAND]" >&2
  exit 2
fi
suite=$1
# As a newcomer would; then the package goes in and out again with apt.
command=${2:-'./dev demo && ./dev test && sudo apt-get install -y -qq ./build/packages/weir_*.deb &&
  /usr/bin/weir --version && build/tests/in-lab /usr/bin/weir probe && sudo apt-get purge -y -qq weir'}
root=$PWD/build/distro/$suite

# The system is kept for a second run. Remove its folder to begin with a bare one again.
if [[ ! -d $root/home/newcomer ]]; then
  install_packages distro
  rm -rf "$root"
  mkdir -p "$root"
  debootstrap --variant=minbase --include=sudo,git "$suite" "$root" >"$root.log"
  echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/newcomer"
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d"
  chroot "$root" useradd --create-home newcomer
fi
git bundle create --quiet "$root/weir.bundle" HEAD
cp /etc/resolv.conf /etc/hosts "$root/etc/"

# The kernel grants no user namespaces inside a chroot, so this moves the root of a mount namespace.
# shellcheck disable=SC2016
exec unshare --mount --pid --fork --kill-child bash -euc '
  mount --bind "$1" "$1"
  cd "$1"
  mount -t proc proc proc
  mount --rbind /dev dev
  mount --rbind /sys sys
  pivot_root . mnt
  hash -r
  umount --lazy /mnt
  su --login newcomer --shell /bin/bash --command "
    git init -q -b main weir && cd weir && git fetch -q /weir.bundle && git reset -q --hard FETCH_HEAD && $2"
' enter "$root" "$command"
