#!/usr/bin/env bash
# Runs packaging/ under Podman and a real kube-apiserver, in the sealed lab. Takes root and micromamba.
source scripts/common.bash

if ((EUID != 0)); then
  echo "The containers run as several users, so this takes root: sudo ./dev test-deploy" >&2
  exit 2
fi
if [[ ! -x build/kubernetes/bin/kube-apiserver || ! -x build/kubernetes/bin/docker-compose ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, or put kube-apiserver, kubectl, etcd and docker-compose into build/kubernetes/bin" >&2
    exit 2
  fi
  micromamba create -q -y -p "$PWD/build/kubernetes" -c conda-forge \
    kubernetes-server kubernetes-client etcd docker-compose >&2
fi
install_packages deploy
./dev static
build build deploy_tests
exec build/tests/deploy_tests "$@"
