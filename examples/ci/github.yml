# Save as .github/workflows/kernels.yml, and set in the repository's settings:
#   variable STRIDEWATCH_SOURCE   where pip finds Stridewatch: git+https://HOST/PATH.git@COMMIT
#   variable STRIDEWATCH_URL      the service
#   secret   STRIDEWATCH_PULL_REQUEST_TOKEN   a token with the role `pull_request`, which cannot write history.
#            Set it among Dependabot's secrets too, since its pull requests get no others.
#   environment `baselines`, which only the branch main may use, with the
#   secret   STRIDEWATCH_TOKEN    a token with the role `runner`
# Make `check` the required status check.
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
    # A fork's code is kept off the GPU machine. It gets no secrets either, so it could not post a run.
    if: ${{ github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository }}
    environment: ${{ github.event_name == 'push' && 'baselines' || '' }}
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
          STRIDEWATCH_TOKEN: ${{ secrets.STRIDEWATCH_TOKEN || secrets.STRIDEWATCH_PULL_REQUEST_TOKEN }}

  # A job of its own, so that the code under test never meets the token that can write to GitHub,
  # and the GPU is free while a suspected regression is measured again.
  check:
    needs: bench
    # GitHub counts a skipped job as passed, so this one runs whatever became of `bench`.
    if: ${{ always() }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
      statuses: write
    steps:
      - name: Require a measurement
        run: |
          if [ "$BENCH" = skipped ]; then
            echo "::error::A fork's code is not measured. Once it is reviewed, push it to a branch of this repository."
          elif [ -z "$STRIDEWATCH_TOKEN" ]; then
            echo "::error::STRIDEWATCH_PULL_REQUEST_TOKEN is not set. Dependabot needs it among its own secrets."
          elif [ "$BENCH" != success ]; then
            echo "::error::The job bench ended with: $BENCH"
          else
            exit 0
          fi
          exit 1
        env:
          BENCH: ${{ needs.bench.result }}
          STRIDEWATCH_TOKEN: ${{ secrets.STRIDEWATCH_PULL_REQUEST_TOKEN }}
      - run: pipx install "$STRIDEWATCH_SOURCE"
      - run: stridewatch check --commit "$GITHUB_SHA" --comment --commit-status --wait
        env:
          STRIDEWATCH_TOKEN: ${{ secrets.STRIDEWATCH_PULL_REQUEST_TOKEN }}
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
