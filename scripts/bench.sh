#!/usr/bin/env bash
# Measures weir beside its peers in the sealed lab: ./dev bench [--quick] [ROW...]
source scripts/common.bash
source scripts/peers.bash
install_packages bench
build build weir weir-bench
unpack_peers
exec build/bench/weir-bench "$@"
