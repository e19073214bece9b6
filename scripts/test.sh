#!/usr/bin/env bash
# Runs every test, optimized and under ASan and UBSan.
source scripts/common.bash
for folder in build build-asan; do
  build "$folder"
  ctest --test-dir "$folder" --output-on-failure "$@"
done
