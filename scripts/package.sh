#!/usr/bin/env bash
# Makes a .deb and a tarball with a static weir, in build/packages.
source scripts/common.bash
install_packages package
./dev static

version=$(build/weir --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
out=$PWD/build/packages
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
rm -rf "$out"
mkdir "$out"

# install_into PREFIX: with the licences of the libraries that are inside the program.
install_into() {
  local package
  cmake --install build --prefix "$1" --strip >/dev/null
  # Only the tests use GoogleTest and simdjson.
  for package in libc6 $(grep -xE '[a-z0-9-]+-dev' scripts/packages/build.txt | grep -vE 'gtest|simdjson'); do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$1/share/doc/weir/licences/${package%-dev}"
  done
  # Its package has the version in its name.
  package=$(dpkg-query -S '*/libboost_url.a')
  install -m 644 "/usr/share/doc/${package%%:*}/copyright" "$1/share/doc/weir/licences/libboost"
}

make_deb() {
  local root=$work/debian/weir depends
  install_into "$root/usr"
  gzip -9n "$root/usr/share/man/man1/weir.1"
  # Debian's zsh looks for a package's completions here.
  mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
  install -D -m 755 -t "$root/DEBIAN" packaging/debian/{postinst,prerm}
  touch "$work/debian/control"
  depends=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/weir" 2>/dev/null)
  sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@DEPENDS@/${depends#*=}/" \
    -e "s/@KIB@/$(du -sk "$root" | cut -f 1)/" packaging/debian/control >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/weir_${version}_$architecture.deb" >/dev/null
}

make_tarball() {
  local name
  name=weir-$version-linux-$(uname -m)
  install_into "$work/$name"
  install -m 755 build/weir-static "$work/$name/bin/weir"
  tar -C "$work" --owner=0 --group=0 --numeric-owner --sort=name -czf "$out/$name.tar.gz" "$name"
}

make_deb
make_tarball
cd "$out"
sha256sum weir* | tee SHA256SUMS
