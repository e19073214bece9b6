#!/usr/bin/env bash
# Builds build/weir.
source scripts/common.bash
build build weir
