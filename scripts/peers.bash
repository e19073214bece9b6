# shellcheck shell=bash
# The other servers that the benchmark and the tests run beside weir.

peers=$PWD/build/peers

# Unpacks the peers, and those of their dependencies that this machine lacks.
unpack_peers() {
  local list=scripts/packages/peers.txt wanted missing package
  ! cmp -s "$list" "$peers/list" || return 0
  mapfile -t wanted < <(grep -v '^#' "$list")
  echo "Unpacking into $peers: ${wanted[*]}" >&2
  if ((EUID == 0)); then apt-get update -qq; else sudo apt-get update -qq; fi >&2
  mapfile -t missing < <(apt-get install --simulate --no-install-recommends "${wanted[@]}" |
    awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }')
  rm -rf "$peers"
  mkdir -p "$peers/packages"
  (cd "$peers/packages" && apt-get download -qq -o APT::Sandbox::User=root "${wanted[@]}" "${missing[@]}" \
    squid-common squid-langpack) >&2
  for package in "$peers"/packages/*.deb; do dpkg-deb --extract "$package" "$peers"; done
  rm -r "$peers/packages"
  cp "$list" "$peers/list"
}

# Installs the peers that come from npm. None of their scripts is run.
install_npm_peers() {
  local list=scripts/packages/npm-peers.txt folder=build/npm-peers wanted
  ! cmp -s "$list" "$folder/list" || return 0
  mapfile -t wanted < <(grep -v '^#' "$list")
  echo "Installing into $folder: ${wanted[*]}" >&2
  rm -rf "$folder"
  mkdir -p "$folder"
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "${wanted[@]}" >&2
  cp "$list" "$folder/list"
}

# install_kubernetes [PACKAGE...]: Helm, kubectl, kube-apiserver and etcd. Debian has only some of them.
# shellcheck disable=SC2120
install_kubernetes() {
  local folder=$PWD/build/kubernetes program absent=
  for program in helm kubectl kube-apiserver etcd "$@"; do
    [[ -x $folder/bin/$program ]] || absent+=" $program"
  done
  [[ -n $absent ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "build/kubernetes/bin lacks$absent. Put them there, or install micromamba to fetch them." >&2
    return 2
  fi
  echo "Installing into $folder:$absent" >&2
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" -c conda-forge kubernetes-helm kubernetes-client kubernetes-server etcd "$@" >&2 ||
    exit
}
