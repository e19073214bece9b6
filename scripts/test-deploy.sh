#!/usr/bin/env bash
# Runs packaging/ under Podman, in the sealed lab. Takes root and micromamba.
source scripts/common.bash
source scripts/peers.bash

if ((EUID != 0)); then
  echo "The containers run as several users, so this takes root: sudo ./dev test-deploy" >&2
  exit 2
fi
install_kubernetes docker-compose
install_packages deploy
./dev static
build build deploy_tests
exec build/tests/deploy_tests "$@"
