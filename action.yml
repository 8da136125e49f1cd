name: acmctl memory scan
description: Annotates the lines of CLAUDE.md, AGENTS.md and their kin that a pull request makes stale.

inputs:
  since:
    description: >-
      Report only what the changes since this branch or commit caused. The default is the base of a pull request or a
      merge queue. If it is empty, as it is for other events, everything is reported.
    default: ${{ github.base_ref && format('origin/{0}', github.base_ref) || github.event.merge_group.base_sha }}
  fail-on:
    description: The lowest level that fails the step, error or note.
    default: error
  path:
    description: The folder to scan, from the root of the workspace.
    default: .

runs:
  using: composite
  steps:
    - name: Fetch the history
      shell: bash
      env:
        SCAN_PATH: ${{ inputs.path }}
      run: |
        if [ "$(git -C "$SCAN_PATH" rev-parse --is-shallow-repository)" = true ]; then
          git -C "$SCAN_PATH" fetch --quiet --unshallow --tags --no-recurse-submodules origin \
            '+refs/heads/*:refs/remotes/origin/*' "$(git -C "$SCAN_PATH" rev-parse HEAD)"
        fi

    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    # -I keeps Python from importing the pull request's files in place of venv and pip.
    - name: Install acmctl
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/acmctl"
        "$RUNNER_TEMP/acmctl/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Scan
      shell: bash
      env:
        SCAN_PATH: ${{ inputs.path }}
        SCAN_SINCE: ${{ inputs.since }}
        SCAN_FAIL_ON: ${{ inputs.fail-on }}
      run: |
        "$RUNNER_TEMP/acmctl/bin/acmctl" memory scan --report github --fail-on="$SCAN_FAIL_ON" \
          ${SCAN_SINCE:+"--since=$SCAN_SINCE"} -- "$SCAN_PATH"
