#!/bin/busybox sh
# shellcheck shell=dash
# The first process of ./dev test-vm. It makes a root, since pivot_root does not work from an initramfs.
set -e
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done

mkdir /new
mount -t tmpfs -o mode=755 root /new
cd /new
checkout=$(cat /etc/checkout)
mkdir -p usr proc sys dev run tmp var/tmp home/tester ".$checkout"
chmod 1777 tmp var/tmp
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$folder"; done
cp -a /etc .
options=ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000
mount -t 9p -o "$options" usr usr
mount -t 9p -o "$options" checkout ".$checkout"
mount -t proc proc proc
mount -t sysfs sys sys
mount -t cgroup2 -o nsdelegate cgroup sys/fs/cgroup
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts pts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
exec switch_root /new /bin/bash "$checkout/tests/vm/guest.sh" "$checkout"
