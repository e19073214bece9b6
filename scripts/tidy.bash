# shellcheck shell=bash
# clang-tidy spends nine tenths of its time in the standard library's headers, so sources are checked
# in groups that read those once.

# Turns source paths into lines of paths. A group is of one program or library, and no two of its
# sources declare the same name in an unnamed namespace.
# shellcheck disable=SC2016
group_sources() {
  xargs -r awk '
    function place(   group, name, fits) {
      if (file == "") return
      split(file, parts, "/")
      owner = parts[1] != "tests" ? parts[1] : parts[2] != "e2e" ? parts[2] "-tests" : parts[3] "-e2e"
      if (has_own_flags) owner = file
      for (number = 1; ; number++) {
        group = owner " " number
        fits = size[group] < 14
        for (name in names) if ((group, name) in taken) fits = 0
        if (fits) break
      }
      for (name in names) taken[group, name] = 1
      size[group]++
      members[group] = members[group] " " file
      split("", names)
    }
    FNR == 1 { place(); file = FILENAME; unnamed = has_own_flags = 0 }
    /WEIR_SOURCE_DIR/ { has_own_flags = 1 }
    /^namespace \{/ { unnamed = 1; next }
    /^\}  \/\/ namespace$/ { unnamed = 0 }
    /^int main/ { names["main"] = 1 }
    unnamed && /^[A-Za-z[]/ && !/^(TEST|INSTANTIATE|template|using [^=]*$)/ && match($0, /[A-Za-z_0-9]+( final)?(\(| =| ?\{| : )/) {
      name = substr($0, RSTART, RLENGTH)
      sub(/[ ({].*/, "", name)
      names[name] = 1
    }
    END { place(); for (group in members) print substr(members[group], 2) }'
}

# tidy SOURCE...: checks them as one, unless they have passed with the same headers, flags and checks.
# shellcheck disable=SC2154
tidy() {
  local key unit=$1 output half status=0 checks=
  key=$({
    echo "$tidy_setup $*"
    g++ -std=c++20 -MM -MG -nostdinc -I. "$@" | tr -s ' \\\n' '\n' | sort -u |
      while read -r file; do [[ ! -f $file ]] || cat "$file"; done
  } | sha256sum | cut -d' ' -f1)
  [[ ! -e $passed/$key ]] || return 0

  # Each assertion doubles the paths that the static analyzer would follow through a test.
  [[ $1 != tests/* ]] || checks="-clang-analyzer-*"
  if (($# > 1)); then
    # The static analyzer follows a file of this name into the sources that it includes.
    unit=build-lint/lint/${1%.cpp}-UnifiedSource.cpp
    # It would match one source's declarations against another's headers.
    checks+=,-bugprone-forward-declaration-namespace
    mkdir -p "$(dirname "$unit")"
    # One source's private names may hide another's.
    echo '#pragma clang diagnostic ignored "-Wshadow"' >"$unit"
    printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' "$@" >>"$unit"
  fi
  if ! output=$(clang-tidy-19 -p build-lint --quiet --checks="$checks" "$unit" 2>&1); then
    if (($# == 1)) || [[ $output != *clang-diagnostic-error* ]]; then
      grep -v 'warnings\? generated' <<<"$output"
      return 1
    fi
    echo "lint: checking $1 and the $(($# - 1)) behind it in two halves; as one: $(grep -m1 -o 'error: .*' <<<"$output")" >&2
    half=$(($# / 2))
    tidy "${@:1:half}" || status=1
    tidy "${@:half+1}" || status=1
  fi
  ((status == 0)) && touch "$passed/$key"
}
