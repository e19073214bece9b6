#!/bin/bash
# The first program in a box. It applies what earlier wrapped steps wrote to GITHUB_ENV and GITHUB_PATH, which
# nothing outside a box reads, and then becomes the step.
# shellcheck source=packaging/action/common.bash
source "${0%/*}/common.bash"

variables=()
add_variable() {
  [[ $1 == @(|-*|GITHUB_*|RUNNER_*) ]] || variables+=("$1=$2")
}
each_pair add_variable <"$GITHUB_ENV"
while IFS= read -r folder || [[ $folder ]]; do
  PATH=${folder:+$folder:}$PATH
done <"$GITHUB_PATH"
# weir-shell starts weir in the background, where a shell ignores these signals.
exec /usr/bin/env --default-signal=INT,QUIT "${variables[@]}" "$@"
