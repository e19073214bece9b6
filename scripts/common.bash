# shellcheck shell=bash
# Shared by the tasks of ./dev.
set -euo pipefail

# install_packages LIST...: installs what is missing of scripts/packages/LIST.txt.
# A line "a|b" takes the first of the two that this distribution has. A line "a command=NAME" is left out
# where NAME is on PATH already, from whatever source.
install_packages() {
  local list line choice wanted=() missing=() sudo=() installed
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  for list in "$@"; do
    while read -r line; do
      if [[ $line == *" command="* ]] && command -v "${line##*=}" >/dev/null; then continue; fi
      line=${line%% *}
      grep -qxF "${line//|/$'\n'}" <<<"$installed" || wanted+=("$line")
    done < <(grep -vE '^(#|$)' "scripts/packages/$list.txt")
  done
  ((${#wanted[@]})) || return 0

  ((EUID == 0)) || sudo=(sudo)
  echo "Installing: ${wanted[*]}" >&2
  "${sudo[@]}" apt-get update -qq >&2
  for line in "${wanted[@]}"; do
    for choice in ${line//|/ }; do
      [[ -z $(apt-cache madison "$choice") ]] || break
    done
    missing+=("$choice")
  done
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# configure FOLDER: build is the optimized tree; build-asan has ASan and UBSan.
configure() {
  local sanitize=
  [[ $1 != build-asan ]] || sanitize=address,undefined
  [[ -f $1/build.ninja ]] || cmake -S . -B "$1" -G Ninja -DWEIR_SANITIZE="$sanitize" --log-level=WARNING >&2
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  install_packages build
  configure "$folder"
  ninja -C "$folder" -j "$(nproc)" "$@" >&2
}
