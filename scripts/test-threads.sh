#!/usr/bin/env bash
# Runs the suites in which the gate has several threads under TSan.
source scripts/common.bash
source scripts/peers.bash
install_packages test-clients test-audit
unpack_peers
build build-tsan {base,policy,audit,dns,proxy}_tests e2e_{dns,faults,inspection,route,shared}
ctest --test-dir build-tsan --output-on-failure -j "$(nproc)" \
  -R '^(base|policy|audit|dns|proxy|e2e_(dns|faults|inspection|route|shared).*)$' "$@"
