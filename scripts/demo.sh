#!/usr/bin/env bash
# Shows weir at work on real curl, in a lab that needs no internet.
source scripts/common.bash
install_packages demo
build build weir weir-demo
exec build/tests/weir-demo
