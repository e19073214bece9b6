#!/bin/bash
# install.sh STATE: links STATE/bin/weir to a weir that can make a box on this runner.
# shellcheck source=packaging/action/common.bash
source "${BASH_SOURCE%/*}/common.bash"
state=$1

as_root() {
  if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi
}

unpack_archive() {
  local archive=$INPUT_ARCHIVE
  if [[ $archive == *://* ]]; then
    [[ $INPUT_SHA256 ]] || fail 'an archive from a URL needs the input sha256; SHA256SUMS beside it has the value'
    archive=$state/weir.tar.gz
    curl --fail --silent --show-error --location --retry 3 --output "$archive" --url "$INPUT_ARCHIVE" ||
      fail 'cannot download the archive'
  fi
  [[ -f $archive ]] || fail "there is no archive $archive"
  if [[ $INPUT_SHA256 && $(sha256sum <"$archive") != "${INPUT_SHA256,,}  -" ]]; then
    fail 'the archive does not have the checksum that sha256 gives'
  fi
  tar -xzf - -C "$state" --strip-components=2 --wildcards '*/bin/weir' <"$archive" ||
    fail 'the archive must be the tarball that "./dev package" makes'
}

# The runner's compiler may warn of more than ours do.
build_from_source() {
  (cd "$GITHUB_ACTION_PATH" && bash -c 'source scripts/common.bash; install_packages build') &&
    cmake -S "$GITHUB_ACTION_PATH" -B "$state/build" -G Ninja -DWEIR_TESTS=OFF --compile-no-warning-as-error &&
    ninja -C "$state/build" -j "$(nproc)" weir && mv "$state/build/weir" "$state/weir"
}

if [[ $INPUT_ARCHIVE ]] || ! program=$(command -v weir); then
  if [[ $INPUT_ARCHIVE ]]; then
    unpack_archive
  else
    build_from_source || fail 'cannot build weir here; give the input archive'
  fi
  # The AppArmor profile names this path. Without root, weir stays where it is.
  program=/usr/local/bin/weir
  as_root install -m 755 "$state/weir" "$program" 2>/dev/null || program=$state/weir
fi
version=$("$program" --version) || fail "$program does not run here; give the input archive, made for $(uname -m)"
[[ $version != 'weir 0.1.'* ]] || fail "the action needs weir 0.2.0 or later, and $program is $version; give a newer archive"
ln -sf "$program" "$state/bin/weir"

# Only AppArmor 4 restricts user namespaces, and an older one cannot read the profile.
profile=/etc/apparmor.d/weir
if [[ -e /etc/apparmor.d/abi/4.0 && ! -e $profile ]] && aa-enabled --quiet 2>/dev/null; then
  { as_root install -m 644 "$GITHUB_ACTION_PATH/packaging/apparmor/weir" "$profile" &&
    as_root apparmor_parser --replace "$profile"; } || annotate warning "cannot load the AppArmor profile $profile"
fi

WEIR_POLICY='' XDG_STATE_HOME=$state/xdg "$program" run --quiet -- true ||
  fail 'weir cannot make a box on this runner; the lines above say what to change'
