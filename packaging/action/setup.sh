#!/bin/bash
# setup.sh STATE: installs weir, and leaves in STATE all that weir-shell and the report need.
# shellcheck source=packaging/action/common.bash
source "${BASH_SOURCE%/*}/common.bash"
state=$1
here=${BASH_SOURCE%/*}

[[ $RUNNER_OS == Linux ]] || fail 'weir runs only on Linux'
[[ ! -e $state/settings.bash ]] || fail 'weir is set up already; to vary one step, give flags to its weir-shell'
flags=()
case $INPUT_MODE in
  enforce) fail_on=denied,alert ;;
  observe) fail_on=alert flags+=(--mode observe) ;;
  *) fail "mode takes enforce or observe, not \"$INPUT_MODE\"" ;;
esac
fail_on=${INPUT_FAIL_ON:-$fail_on}
access=$INPUT_WORKSPACE
[[ $access == @(read|write) ]] || fail "workspace takes write or read, not \"$access\""

policy=
if [[ $INPUT_POLICY ]]; then
  [[ -f $INPUT_POLICY ]] || fail "there is no policy $INPUT_POLICY; check the repository out first"
  policy=$(realpath --no-symlinks -- "$INPUT_POLICY")
  flags+=(--policy "$policy")
fi
while read -r rule; do
  [[ -z $rule || $rule == '#'* ]] || flags+=(--allow "$rule")
done <<<"${INPUT_ALLOW//$'\r'/}"

mkdir -p "$state"/{bin,lib,temp,results/logs}
touch "$state"/temp/.{env,path}
bash "$here/install.sh" "$state"
weir=$state/bin/weir
export WEIR_POLICY=
"$weir" check "${flags[@]}" || fail 'the policy is not valid; the lines above say why'
if [[ $INPUT_MODE == enforce && $("$weir" explain --json "${flags[@]}" unlisted.example || true) == *would-deny* ]]; then
  fail 'the policy has "mode: observe"; take that out, or give the action "mode: observe"'
fi
if [[ $fail_on == none ]]; then
  fail_on=
else
  "$weir" log --json --fail-on "$fail_on" - </dev/null 2>/dev/null || fail 'fail-on takes denied, alert, finding or none'
fi

read -r -d '' -a variables <<<"${INPUT_ENV//[,$'\r']/ }" || true
read -r -d '' -a outputs <<<"${INPUT_OUTPUTS//[,$'\r']/ }" || true
for name in "${variables[@]}"; do flags+=(--env "$name"); done
while read -r flag value; do
  [[ -z $flag || $flag == '#'* ]] || flags+=("$flag${value:+=$value}")
done <<<"${INPUT_FLAGS//$'\r'/}"
workspace=$(realpath "$GITHUB_WORKSPACE")
flags+=("--$access" "$workspace")
if grep -qsiE 'extraheader|git-credentials' "$workspace/.git/config"; then
  annotate warning 'wrapped steps may be able to read the token of the checkout; give it "persist-credentials: false"'
fi

# Copies, since the action itself may lie where a box can write.
declare -p access flags fail_on outputs policy workspace >"$state/settings.bash"
install -m 755 -t "$state/lib" "$here"/{common.bash,inside.sh,report.sh}
install -m 755 "$here/shell.sh" "$state/bin/weir-shell"
echo "$state/bin" >>"$GITHUB_PATH"
