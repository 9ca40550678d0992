name: LoopX prove
description: Do the tests of this pull request prove it, and were they gamed?

inputs:
  check:
    description: The command that runs the tests. By default, the `check` in the base's loopx.toml.
    default: ""
  require:
    description: The least proof that passes, `checked` or `proven`.
    default: checked
  arguments:
    description: More arguments for `loopx prove`, one on each line.
    default: ""
  token:
    description: Reads the comments by which maintainers accept objections. The check never has it.
    default: ${{ github.token }}

outputs:
  sarif:
    description: The path of the findings in SARIF.
    value: ${{ steps.prove.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Install LoopX
      shell: bash
      run: |
        python3 -I -m venv "$RUNNER_TEMP/loopx"
        "$RUNNER_TEMP/loopx/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH/../.."

    - name: Find the objections that maintainers have accepted
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        AUTHOR: ${{ github.event.pull_request.user.login }}
      run: |
        "$GITHUB_ACTION_PATH/accepted.sh" > "$RUNNER_TEMP/loopx-accepted"

    - name: Judge the change
      id: prove
      shell: bash
      env:
        CHECK: ${{ inputs.check }}
        REQUIRE: ${{ inputs.require }}
        ARGUMENTS: ${{ inputs.arguments }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
      run: |
        "$GITHUB_ACTION_PATH/prove.sh"
