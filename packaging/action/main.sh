#!/bin/bash
# What action.yml runs.
# shellcheck source=packaging/action/common.bash
source "${BASH_SOURCE%/*}/common.bash"

# The runner empties RUNNER_TEMP between jobs.
state=$RUNNER_TEMP/weir-action
case $INPUT_STAGE in
  setup) exec bash "${BASH_SOURCE%/*}/setup.sh" "$state" ;;
  report)
    [[ -x $state/bin/weir-shell ]] || fail 'there is nothing to report, since the stage "setup" has not succeeded in this job'
    exec "$state/lib/report.sh"
    ;;
  *) fail "stage takes setup or report, not \"$INPUT_STAGE\"" ;;
esac
