# Save as .buildkite/pipeline.yml. The agents' environment hook exports:
#   STRIDEWATCH_SOURCE   where pip finds Stridewatch: git+https://HOST/PATH.git@COMMIT
#   STRIDEWATCH_URL      the service
#   STRIDEWATCH_TOKEN    a token with the role `runner` in builds of the default branch, and in all others one with the
#                        role `pull_request`, which cannot write history
env:
  STRIDEWATCH_PROJECT: kernels

steps:
  - label: Kernels
    agents:
      queue: gpu
    command: |
      python3 -m venv .venv && . .venv/bin/activate
      pip install "stridewatch[runner] @ $$STRIDEWATCH_SOURCE" .
      stridewatch bench benchmarks/suite.py --post
      status=0
      stridewatch check --out-markdown stridewatch.md || status=$$?
      if [ -f stridewatch.md ]; then buildkite-agent annotate --context stridewatch < stridewatch.md; fi
      exit $$status
