#!/bin/bash -p
# Writes the job's summary and the learned policy, and fails if a wrapped step violated the policy.
state=${0%/lib/*}
# shellcheck source=packaging/action/common.bash
source "$state/lib/common.bash"
declare fail_on policy
# shellcheck source=/dev/null
source "$state/settings.bash"

weir=$state/bin/weir
results=$state/results
compgen -G "$results/logs/*.jsonl" >/dev/null || fail 'no step has run in a box; give steps "shell: weir-shell {0}"'
printf '%s\n' "results=$results" "learned-policy=$results/learned.yaml" >>"$GITHUB_OUTPUT"

# The logs hold text that a box chose. In one pipe, none of it arrives behind the token.
exec 2>&1
stop_commands
code=0
"$weir" log summary "$results/logs" --markdown ${fail_on:+--fail-on "$fail_on"} >"$results/summary.md" || code=$?
if [[ -z $policy ]] || ! "$weir" learn "$results/logs" --into "$policy" --dry-run >"$results/learned.yaml"; then
  "$weir" learn "$results/logs" >"$results/learned.yaml"
fi
"$weir" log summary "$results/logs"
resume_commands

# GitHub drops a summary of more than 1 MiB.
{
  cat "$results/summary.md"
  printf '\n### Learned policy\n\nIt allows whatever this job did, wanted or not, so read it before you use it.\n'
  if (($(stat -c %s "$results/learned.yaml") > 65536)); then
    echo 'It is too long to show. The output "learned-policy" has its path.'
  else
    as_code <"$results/learned.yaml"
  fi
} >>"$GITHUB_STEP_SUMMARY"
((code != 1)) || fail "a wrapped step violated the policy (fail-on: $fail_on); the job's summary says how"
exit "$code"
