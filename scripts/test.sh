#!/usr/bin/env bash
# Runs every test, optimized and under ASan and UBSan.
source scripts/common.bash
source scripts/peers.bash
for list in scripts/packages/test*.txt; do
  install_packages "$(basename "$list" .txt)"
done
unpack_peers
for folder in build build-asan; do
  build "$folder"
  # The suites spend half their time waiting.
  ctest --test-dir "$folder" --verbose -j "$((2 * $(nproc)))" "$@"
done
