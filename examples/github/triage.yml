# Copy to .github/workflows/. docs/triage.md explains the two variables and the secret.
name: tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # What pip installs debugloop from, such as git+https://HOST/OWNER/debugloop.git@TAG
  DEBUGLOOP_SOURCE: ${{ vars.DEBUGLOOP_SOURCE }}

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -e . pytest
      - id: suite
        run: python -m pytest --junitxml="$RUNNER_TEMP/junit.xml"

      # Needs no model and no secret, so it also runs for pull requests from forks.
      - name: Group the failures by cause
        if: failure() && steps.suite.outcome == 'failure'
        run: |
          pipx install --python "$(command -v python)" "$DEBUGLOOP_SOURCE"
          debugloop triage --junit "$RUNNER_TEMP/junit.xml" --markdown "$GITHUB_STEP_SUMMARY"

  fix:
    needs: test
    # Only for code that is already on main: this job holds a key and runs what a model wrote.
    if: failure() && github.event_name == 'push' && vars.DEBUGLOOP_MODEL != ''
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -e . pytest
      - run: pipx install --python "$(command -v python)" "$DEBUGLOOP_SOURCE"
      - name: Fix each group
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          DEBUGLOOP_MODEL: ${{ vars.DEBUGLOOP_MODEL }}
        run: debugloop triage --fix --jobs 2 --max-cost 2 --markdown "$GITHUB_STEP_SUMMARY"
      - name: Keep the combined patch
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: debugloop-patch
          path: .debugloop/triage/*/fix.patch
          include-hidden-files: true
          if-no-files-found: ignore
