# Copy to .github/workflows/, and put where you get debugloop from in place of OWNER. See docs/ci.md.
name: tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: write
  pull-requests: write

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # A pull request's own commit, on which its fix goes, in place of GitHub's trial merge.
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -e . pytest
      - id: suite
        run: python -m pytest --junitxml="$RUNNER_TEMP/junit.xml"

      # On a pull request's green build, it only brings its earlier comment up to date.
      - uses: OWNER/debugloop@main
        if: (failure() && steps.suite.outcome == 'failure') || (success() && github.event_name == 'pull_request')
        with:
          fix: ${{ steps.suite.outcome == 'failure' }}
          # Add --sandbox-network if the tests need a service container or the network.
          args: --junit ${{ runner.temp }}/junit.xml --max-cost 2
        env:
          DEBUGLOOP_MODEL: ${{ vars.DEBUGLOOP_MODEL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
