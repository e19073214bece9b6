#!/usr/bin/env bash
# Runs clang-format, clang-tidy, shellcheck, ruff, mypy and actionlint, on everything or on the files and folders given.
source scripts/common.bash
source scripts/tidy.bash
install_packages build lint

files() {
  git ls-files --cached --others --exclude-standard -- "${scope[@]}" | grep -E "$1" |
    while read -r file; do [[ ! -f $file ]] || echo "$file"; done || true
}

# finds FILES PATTERN: prints the lines that match, and fails if there are none.
finds() {
  { files "$1" | xargs -r grep -nHP "$2" || true; } | grep .
}

scope=("${@:-.}")
files '\.[ch]pp$' | xargs -r clang-format-19 --dry-run --Werror
files '(^dev|^\.ci/run|/postinst|/prerm|\.sh|\.bash)$' | xargs -r shellcheck -x

# Debian 12 has neither.
for tool in ruff actionlint; do
  PATH+=:$PWD/build/$tool/bin
  command -v "$tool" >/dev/null && continue
  command -v micromamba >/dev/null || { echo "lint: install $tool, or micromamba to fetch it" >&2 && exit 2; }
  micromamba create -q -y -p "$PWD/build/$tool" -c conda-forge "$tool" >&2
done
files '\.py$' | xargs -r ruff check --quiet --no-cache
files '^scripts/.*\.py$' | xargs -r mypy --strict --no-error-summary --cache-dir build/mypy

# actionlint checks action.yml, and a workflow against it, only in a repository that has workflows.
mkdir -p build/action/{.git,.github/workflows}
cp action.yml build/action/
cp packaging/action/example.yml build/action/.github/workflows/
(cd build/action && actionlint)

# g++ 12 miscompiles this without a warning: see base/io/task.hpp.
if finds '\.[ch]pp$' '\b(if|while|switch) (?=\()(?!(\((?:(?!co_await)[^()]|(?2))*\))).*co_await'; then
  echo "lint: give the result of co_await a name before testing it" >&2
  exit 1
fi

# Each folder, and those that it may include.
while read -r folder may_use; do
  if finds "^$folder/.*\.[ch]pp$" "^#include \"(?!(${may_use// /|}|$folder)/).*/"; then
    echo "lint: $folder/ may use only: $may_use" >&2
    exit 1
  fi
done <<'LAYERS'
base base
sandbox base
policy base
audit base policy
logtools base policy audit
dns base policy audit
proxy base policy audit dns
netns-setup base
launcher base sandbox policy audit netns-setup
app base sandbox policy audit logtools dns proxy netns-setup launcher
LAYERS

# Inside proxy/, each folder may include only those before it, and limits.hpp and options.hpp.
may_use='limits\.hpp|options\.hpp'
for folder in codec transport http tls content packages credentials upstream store admission front; do
  may_use+="|$folder/"
  if finds "^proxy/$folder/.*\.[ch]pp$" "^#include \"proxy/(?!$may_use)"; then
    echo "lint: proxy/$folder/ may use only: ${may_use//|/ }" >&2
    exit 1
  fi
done

configure build-lint
ninja -C build-lint build.ninja >/dev/null
passed=${XDG_CACHE_HOME:-$HOME/.cache}/weir-dev/tidy
mkdir -p "$passed"
tidy_setup=$({ clang-tidy-19 --version | head -1 && cat .clang-tidy cmake/toolchain.cmake; } | sha256sum)
export -f tidy
export passed tidy_setup
# shellcheck disable=SC2016
files '\.cpp$' | group_sources | xargs -r -P "$(nproc)" -L 1 bash -c 'tidy "$@"' tidy
echo "lint: clean"
