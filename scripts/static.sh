#!/usr/bin/env bash
# Builds a static weir in build/image, the context for packaging/Containerfile.
source scripts/common.bash
install_packages build static
configure build
cmake -B build -DWEIR_STATIC=ON --log-level=WARNING >&2
build build weir-static
install -D -m 755 build/weir-static build/image/weir
# The public roots alone: this machine's own bundle may hold private ones.
cat /usr/share/ca-certificates/mozilla/*.crt >build/image/ca-certificates.crt
chmod 644 build/image/ca-certificates.crt
