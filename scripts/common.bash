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
      [[ -z $(apt-cache madison "$choice") ]] || { missing+=("$choice") && continue 2; }
    done
    echo "This distribution has no package $line; going on without it" >&2
  done
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# configure FOLDER: build is the optimized tree; the others are named for their purpose.
configure() {
  local options=()
  case $1 in
    # Unlike clang, g++ leaves the last of these out of "undefined".
    build-asan) options=("-DWEIR_SANITIZE=address,undefined,float-cast-overflow") ;;
    # g++ warns of the fences in Boost's headers, which TSan does not model.
    build-tsan) options=(-DWEIR_SANITIZE=thread -DCMAKE_CXX_FLAGS=-Wno-tsan) ;;
    build-lint) options=("-DWEIR_SANITIZE=address,undefined" -DWEIR_UNITY=OFF) ;;
  esac
  [[ -f $1/build.ninja ]] || cmake -S . -B "$1" -G Ninja "${options[@]}" --log-level=WARNING >&2
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  install_packages build
  configure "$folder"
  ninja -C "$folder" -j "$(nproc)" "$@" >&2
}
