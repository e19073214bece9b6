#!/bin/sh
# derive.sh gateway|sidecar: prints that folder's manifest, with the helm and weir on the PATH.
set -eu
cd "$(dirname "$0")"
echo "# Made by ./dev manifests. To change it, use kustomization.yaml."
if [ "$1" = gateway ]; then
  # Versions of Helm differ in the empty lines that they print.
  helm template weir ../helm/weir --kube-version 1.30.0 --values gateway/values.yaml | grep .
else
  weir inject --image weir --ca weir-ca --secrets weir-secrets --signing-key weir-signing-key <sidecar/workload.yaml
fi
