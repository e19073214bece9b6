#!/usr/bin/env bash
# Boots Debian's stock kernel under QEMU, with cgroup v2, and tests the launcher and the systemd unit there.
source scripts/common.bash
install_packages vm test-clients test-launcher
build build weir e2e_launcher
PATH=$PATH:/usr/sbin
work=$PWD/build/vm
seconds=${WEIR_VM_SECONDS:-900}

fetch_kernel() {
  local package
  package=$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
  [[ -n $package ]] || { echo "test-vm needs Debian on amd64" >&2 && exit 2; }
  release=${package#linux-image-}
  [[ ! -f $work/kernel/lib/modules/$release/modules.dep ]] || return 0
  rm -rf "$work/kernel"
  mkdir -p "$work/kernel"
  (cd "$work" && apt-get download -qq "$package" && dpkg-deb -x "$package"_*.deb kernel && rm "$package"_*.deb)
  [[ -e $work/kernel/lib ]] || ln -s usr/lib "$work/kernel/lib"
  depmod -b "$work/kernel" "$release"
}

# Just enough to mount the shared folders. The guest's programs are this machine's, read-only.
make_initramfs() {
  local root=$work/initramfs number=10 module
  rm -rf "$root"
  mkdir -p "$root"/{bin,modules,etc}
  cp /bin/busybox "$root/bin/"
  cp tests/vm/init.sh "$root/init"
  cp -a /etc/{alternatives,ld.so.cache,services,protocols} "$root/etc/"
  echo "$PWD" >"$root/etc/checkout"
  for module in $(modprobe -d "$work/kernel" -S "$release" -a --show-depends virtio_pci 9pnet_virtio 9p |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
    cp "$module" "$root/modules/$((number++))-${module##*/}"
  done
  (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs.cpio"
}

fetch_kernel
make_initramfs
accelerator=${WEIR_VM_ACCEL:-tcg}
shared=security_model=none,readonly=on,multidevs=remap
# The guest has no network device.
timeout --foreground "$seconds" qemu-system-x86_64 -machine "accel=$accelerator" -smp 2 -m 2048 -nodefaults -nic none \
  -display none -serial stdio -no-reboot \
  -virtfs "local,path=/usr,mount_tag=usr,$shared" -virtfs "local,path=${PWD//,/,,},mount_tag=checkout,$shared" \
  -kernel "$work/kernel/boot/vmlinuz-$release" -initrd "$work/initramfs.cpio" \
  -append "console=ttyS0 quiet panic=-1 mitigations=off" </dev/null | tee "$work/console.log"
grep -q '^test-vm: passed' "$work/console.log"
