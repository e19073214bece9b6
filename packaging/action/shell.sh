#!/bin/bash -p
# weir-shell [FLAG...] [-- INTERPRETER...] SCRIPT: runs a step in a box. -p keeps bash from reading $BASH_ENV.
state=${0%/bin/*}
# shellcheck source=packaging/action/common.bash
source "$state/lib/common.bash"
declare -a flags outputs
declare access fail_on workspace
# shellcheck source=/dev/null
source "$state/settings.bash"

job_path=$PATH
PATH=/usr/bin:/bin
script=${*: -1}
[[ $# -gt 0 && -f $script ]] || fail 'write "shell: weir-shell {0}"'
interpreter=(bash --noprofile --norc -e -o pipefail)
while (($# > 1)); do
  [[ $1 != -- ]] || { interpreter=("${@:2:$#-2}") && break; }
  flags+=("$1")
  shift
done

# The box sees its working directory, and an earlier box may have made that a link.
[[ $(pwd -P)/ == "$workspace"/* ]] || fail 'the working directory of a wrapped step must lie in the workspace'
# The runner looks on PATH for the shell of each step, and so would run what a box has left there.
IFS=: read -r -a folders <<<"$job_path"
for folder in "${folders[@]}"; do
  if [[ $(realpath -m -- "${folder:-.}")/ == "$workspace"/* && $access == write ]]; then
    fail "PATH has $folder, which the box can write; add it to GITHUB_PATH in a wrapped step instead"
  fi
done
# git runs what its settings name, and actions/checkout runs git when the job is over.
[[ ! -e $workspace/.git ]] || flags+=(--read "$workspace/.git")

# The box gets files of its own in place of the runner's. Those that are read here are single grants, so it
# cannot turn them into links.
step=$(mktemp -d "$state/step.XXXXXX")
touch "$step"/{output,summary}
flags+=(--read "$script" --read "$state/lib" --write "$state/temp" --write "$step/output" --write "$step/summary"
  --env "RUNNER_TEMP=$state/temp" --env "GITHUB_ENV=$state/temp/.env" --env "GITHUB_PATH=$state/temp/.path"
  --env "GITHUB_OUTPUT=$step/output" --env "GITHUB_STEP_SUMMARY=$step/summary" --env GITHUB_STATE=/dev/null)
[[ ! -f ${GITHUB_EVENT_PATH:-} ]] || flags+=(--read "$GITHUB_EVENT_PATH")
# By name, since a job may put a secret into GITHUB_TOKEN or the like.
for name in CI RUNNER_{OS,ARCH,DEBUG} GITHUB_{ACTION,ACTIONS,ACTOR,API_URL,BASE_REF,EVENT_NAME,EVENT_PATH,GRAPHQL_URL} \
  GITHUB_{HEAD_REF,JOB,REF,REF_NAME,REF_TYPE,REPOSITORY,REPOSITORY_OWNER,RUN_ATTEMPT,RUN_ID,RUN_NUMBER} \
  GITHUB_{SERVER_URL,SHA,WORKFLOW,WORKSPACE}; do
  flags+=(--env "$name")
done
for name in REPOSITORY WORKFLOW JOB RUN_ID RUN_ATTEMPT SHA ACTION; do
  variable=GITHUB_$name
  value=${!variable:-}
  flags+=(--label "github.${name,,}=${value:0:120}")
done
[[ " ${flags[*]}" == *' --home'[\ =]* ]] || flags+=(--home job)

stop_commands
# Through cat, since a box that held the runner's own pipe could read the token out of it. With both streams in
# one pipe, nothing that the box prints arrives behind the token.
exec 3> >(cat)
relay=$!
PATH=$job_path WEIR_POLICY='' XDG_STATE_HOME=$state/xdg "$state/bin/weir" run "${flags[@]}" \
  ${fail_on:+--fail-on "$fail_on"} --log "$state/results/logs/${step##*/}.jsonl" \
  -- "$state/lib/inside.sh" "${interpreter[@]}" "$script" >&3 2>&3 3>&- &
box=$!
exec 3>&-
# The runner cancels a step by signalling only this process.
trap 'kill -TERM "$box" 2>/dev/null || true' INT TERM
while kill -0 "$box" 2>/dev/null; do wait "$box" || true; done
code=0
wait "$box" || code=$?
trap '' INT TERM
wait "$relay" || true
resume_commands

# Workflows paste outputs into scripts, so one that leaves the box has no character that a shell would act on.
dropped=()
# shellcheck disable=SC2317  # each_pair calls it
pass_output() {
  local LC_ALL=C name
  for name in "${outputs[@]}"; do
    if [[ $1 == "$name" && $2 =~ ^[A-Za-z0-9._/:@+=,-]*$ ]]; then
      echo "$1=$2" >>"$GITHUB_OUTPUT"
      return
    fi
  done
  name=${1:0:40}
  ((${#dropped[@]} == 10)) || dropped+=("${name//[^A-Za-z0-9_-]/?}")
}
chmod u+r "$step"/{output,summary}
for file in output summary; do
  (($(stat -c %s "$step/$file") > 65536)) || continue
  annotate warning "the $file of this step is left out, since it is larger than 64 KiB"
  rm "$step/$file" && touch "$step/$file"
done
each_pair pass_output <"$step/output"
if ((${#dropped[@]})); then
  annotate warning "these outputs stay in the box: ${dropped[*]}. The input \"outputs\" must name them, and a value may have only letters, digits and ._/:@+=,-"
fi
[[ ! -s $step/summary ]] || as_code <"$step/summary" >>"$GITHUB_STEP_SUMMARY"
((code != 123)) || annotate error 'exit code 123: the step violated the policy. Its log says how, and names any rule that would allow it.'
exit "$code"
