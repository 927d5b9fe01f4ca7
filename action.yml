name: debugloop
description: Group a red build's failures by cause, fix them, and open a pull request.

inputs:
  args:
    description: >-
      Flags for `debugloop triage`, such as --junit report.xml or --max-cost 2. The tests run in a sandbox:
      add --sandbox-network if they need a service container or the network.
    default: ""
  fix:
    description: Ask a model for patches. Never done for a pull request from a fork.
    default: "true"
  pr:
    description: Open a pull request with the patch. Needs contents and pull-requests write permission.
    default: "true"
  signoff:
    description: Add a Signed-off-by to the commit. An earlier step must set git's user.name and user.email.
    default: "false"
  comment:
    description: >-
      Names the one comment that is kept up to date on the pull request being built. Give each job of a
      matrix its own name. If it is empty, no comment is made.
    default: debugloop
  token:
    description: For fetching the base, the pull request and the comment. No step that runs a test gets it.
    default: ${{ github.token }}

outputs:
  triage:
    description: The triage's id.
    value: ${{ steps.triage.outputs.id }}
  outcome:
    description: resolved, escalated, failing, nothing_to_fix, or why it stopped.
    value: ${{ steps.triage.outputs.outcome }}
  pull-request:
    description: The pull request's URL, if there is one.
    value: ${{ steps.request.outputs.url }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install debugloop
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/debugloop"
        "$RUNNER_TEMP/debugloop/bin/pip" install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - id: base
      name: Fetch the pull request's base
      if: github.event_name == 'pull_request'
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
      run: |
        "$RUNNER_TEMP/debugloop/bin/python" -I -m debugloop.app.action base
    - id: triage
      name: Triage
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        BASE: ${{ steps.base.outputs.commit }}
        FIX: ${{ inputs.fix }}
        SOURCE: ${{ github.event.pull_request.head.repo.full_name || github.event.workflow_run.head_repository.full_name || github.repository }}
      run: |
        bin="$RUNNER_TEMP/debugloop/bin"
        if [[ "$SOURCE" != "$GITHUB_REPOSITORY" && "$GITHUB_EVENT_NAME" != pull_request ]] || [[ "$GITHUB_EVENT_NAME" == pull_request_target ]]; then
          echo "::error::This event would run a fork's tests beside your secrets. Use push or pull_request."
          exit 2
        fi
        flags=()
        [[ -z "$ARGS" ]] || mapfile -d '' flags < <(xargs printf '%s\0' <<<"$ARGS")
        [[ -z "$BASE" ]] || flags=(--against "$BASE" "${flags[@]}")
        if [[ "$FIX" == true && "$SOURCE" == "$GITHUB_REPOSITORY" ]]; then flags+=(--fix); fi
        # What tests and models print must not be taken for workflow commands.
        mark="$("$bin/python" -I -c 'import uuid; print(uuid.uuid4())')"
        echo "::stop-commands::$mark"
        status=0
        "$bin/debugloop" triage "${flags[@]}" --json --markdown "$GITHUB_STEP_SUMMARY" >"$RUNNER_TEMP/triage.json" || status=$?
        echo "::$mark::"
        [[ -s "$RUNNER_TEMP/triage.json" ]] || exit "$status"
        field() { "$bin/python" -I -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]] or "")' "$1" <"$RUNNER_TEMP/triage.json"; }
        printf 'id=%s\noutcome=%s\npatch=%s\n' "$(field id)" "$(field outcome)" "$(field patch_file)" >>"$GITHUB_OUTPUT"
        ((status < 2)) || exit "$status"
        "$bin/debugloop" report "$(field id)" --format github
    - id: request
      name: Open the pull request
      if: inputs.pr == 'true' && steps.triage.outputs.patch != ''
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        SIGNOFF: ${{ inputs.signoff }}
        TRIAGE: ${{ steps.triage.outputs.id }}
      run: |
        bin="$RUNNER_TEMP/debugloop/bin"
        # A refusal may quote what a test printed in the earlier step.
        mark="$("$bin/python" -I -c 'import uuid; print(uuid.uuid4())')"
        echo "::stop-commands::$mark"
        status=0
        flags=(--pr)
        if [[ "$SIGNOFF" == true ]]; then flags+=(--signoff); fi
        # In CI, `apply --pr` runs no test: it pushes only a tree that the earlier step has tested.
        CI=true "$bin/debugloop" apply "$TRIAGE" "${flags[@]}" --json >"$RUNNER_TEMP/request.json" || status=$?
        echo "::$mark::"
        ((status == 0)) || exit "$status"
        url="$("$bin/python" -I -c 'import json, sys; print(json.load(sys.stdin)["pull_request"])' <"$RUNNER_TEMP/request.json")"
        echo "url=$url" >>"$GITHUB_OUTPUT"
        printf '\nPull request: %s\n' "$url" >>"$GITHUB_STEP_SUMMARY"
    - id: comment
      name: Comment on the pull request
      if: ${{ !cancelled() && github.event_name == 'pull_request' && inputs.comment != '' && steps.triage.outputs.id != '' }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        COMMENT: ${{ inputs.comment }}
        TRIAGE: ${{ steps.triage.outputs.id }}
      run: |
        "$RUNNER_TEMP/debugloop/bin/python" -I -m debugloop.app.action comment
    - name: Keep the sessions
      if: ${{ !cancelled() && steps.triage.outputs.id != '' && steps.triage.outputs.outcome != 'nothing_to_fix' }}
      uses: actions/upload-artifact@v7
      with:
        name: debugloop-${{ steps.triage.outputs.id }}
        path: .debugloop
        include-hidden-files: true
        if-no-files-found: ignore
