name: weir
description: Runs the steps of a job in a sandbox whose only way out is a proxy that denies by default.

# docs/guides/github-actions.md is the manual.
inputs:
  stage:
    description: >-
      "setup" comes before the steps that have "shell: weir-shell {0}". "report" comes after them, and takes no other input.
    default: setup
  mode:
    description: '"enforce" refuses what the policy does not allow. "observe" lets it pass, and records it.'
    default: enforce
  policy:
    description: The policy file.
    default: ""
  allow:
    description: Further rules, one on each line.
    default: ""
  fail-on:
    description: >-
      What fails the job: denied, alert, finding or none. The default is "denied,alert", and under observe "alert".
    default: ""
  env:
    description: The names of the variables that wrapped steps may see.
    default: ""
  outputs:
    description: The names of the outputs that wrapped steps may set.
    default: ""
  workspace:
    description: Whether wrapped steps may "write" the workspace, or only "read" it.
    default: write
  flags:
    description: Further flags of "weir run", one on each line with its value.
    default: ""
  archive:
    description: >-
      The path or URL of a tarball from "./dev package". Without it, the action takes the weir on PATH, or else builds one.
    default: ""
  sha256:
    description: The checksum of the archive. A URL needs it.
    default: ""

outputs:
  results:
    description: After "report", the folder with the audit logs, summary.md and learned.yaml.
    value: ${{ steps.weir.outputs.results }}
  learned-policy:
    description: After "report", the path of learned.yaml.
    value: ${{ steps.weir.outputs.learned-policy }}

runs:
  using: composite
  steps:
    # The inputs go through variables, so that none becomes a part of the script.
    - id: weir
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/main.sh"
      env:
        INPUT_STAGE: ${{ inputs.stage }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_OUTPUTS: ${{ inputs.outputs }}
        INPUT_WORKSPACE: ${{ inputs.workspace }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_SHA256: ${{ inputs.sha256 }}
