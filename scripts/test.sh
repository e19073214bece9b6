#!/usr/bin/env bash
# Runs the unit, end-to-end and package tests, optimized and under ASan and UBSan, but no test-* task.
source scripts/common.bash
source scripts/peers.bash
restriction=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
if [[ -e $restriction && $(<$restriction) == 1 ]]; then
  echo "The lab needs user namespaces, which AppArmor refuses here. Until the next boot:" >&2
  echo "  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" >&2
  exit 2
fi
for list in scripts/packages/test*.txt; do
  install_packages "$(basename "$list" .txt)"
done
unpack_peers
install_npm_peers
left_out=()
if ! install_kubernetes; then
  [[ ${CI:-} != true ]] || exit 2
  left_out=(--exclude-regex '^e2e_kubernetes')
fi
for folder in build build-asan; do
  build "$folder"
  [[ $folder != build ]] || ./dev package
  # The suites spend half their time waiting.
  ctest --test-dir "$folder" --verbose -j "$((2 * $(nproc)))" "${left_out[@]}" "$@"
done
((${#left_out[@]} == 0)) || echo "The tests of Kubernetes were left out. Install micromamba to run them." >&2
