#!/usr/bin/env bash
# Checks that memory and descriptors stay flat under mixed traffic and reloads: ./dev soak [--minutes N]
source scripts/common.bash
source scripts/peers.bash

if (($#)) && [[ $# != 2 || $1 != --minutes || ! $2 =~ ^[1-5]?[0-9]$ || $2 == 0 ]]; then
  echo "usage: ./dev soak [--minutes N], with N from 1 to 59 (default 10)" >&2
  exit 2
fi
build build e2e_faults
unpack_peers
WEIR_SOAK_SECONDS=$((${2:-10} * 60)) exec build/tests/e2e_faults --gtest_filter='Soak.*' --gtest_brief=1
