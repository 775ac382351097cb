name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: .ci/run
      - name: Show how the metrics changed
        if: ${{ !cancelled() }}
        shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          git cat-file -e "$BASE" || BASE=HEAD  # a first or forced push has no base
          .venv/bin/dvc metrics diff --md "$BASE" | tee -a "$GITHUB_STEP_SUMMARY"
