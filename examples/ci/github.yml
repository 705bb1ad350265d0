# Save as .github/workflows/kernels.yml, and set in the repository's settings:
#   variable STRIDEWATCH_SOURCE   where pip finds Stridewatch: git+https://HOST/PATH.git@COMMIT
#   variable STRIDEWATCH_URL      the service
#   secret   STRIDEWATCH_TOKEN    a token with the role `runner`
name: Kernels

on:
  push:
    branches: [main] # these runs are the baselines
  pull_request:
  merge_group:

permissions:
  contents: read

concurrency:
  group: kernels-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

env:
  STRIDEWATCH_SOURCE: ${{ vars.STRIDEWATCH_SOURCE }}
  STRIDEWATCH_URL: ${{ vars.STRIDEWATCH_URL }}
  STRIDEWATCH_PROJECT: kernels

jobs:
  bench:
    # A fork's pull request gets no secrets, so it could not post a run.
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 200 # enough ancestors to reach a commit that has a run
          persist-credentials: false
      - run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "stridewatch[runner] @ $STRIDEWATCH_SOURCE" .
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - run: stridewatch bench benchmarks/suite.py --post
        env:
          STRIDEWATCH_TOKEN: ${{ secrets.STRIDEWATCH_TOKEN }}

  # A job of its own, so that the code under test never meets the token that can write to GitHub,
  # and the GPU is free while a suspected regression is measured again.
  check:
    needs: bench
    # GitHub counts a skipped job as passed, so this one runs even where `bench` failed.
    if: ${{ !cancelled() && needs.bench.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
      statuses: write
    steps:
      - run: pipx install "$STRIDEWATCH_SOURCE"
      - run: stridewatch check --commit "$GITHUB_SHA" --comment --commit-status "$WAIT"
        env:
          WAIT: ${{ needs.bench.result == 'success' && '--wait' || '--timeout=60' }}
          STRIDEWATCH_TOKEN: ${{ secrets.STRIDEWATCH_TOKEN }}
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
