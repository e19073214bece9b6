#!/usr/bin/env bash
# Makes the plain manifests in packaging/kubernetes again, from the Helm chart and with weir inject.
source scripts/common.bash
source scripts/peers.bash
install_kubernetes
build build weir
PATH=$PWD/build:$PWD/build/kubernetes/bin:$PATH
cd packaging/kubernetes
sh derive.sh gateway >gateway/gateway.yaml
sh derive.sh sidecar >sidecar/deployment.yaml
