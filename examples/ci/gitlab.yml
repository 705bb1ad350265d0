# Save as .gitlab-ci.yml, and set in the project's CI/CD variables:
#   STRIDEWATCH_SOURCE   where pip finds Stridewatch: git+https://HOST/PATH.git@COMMIT
#   STRIDEWATCH_URL      the service
#   STRIDEWATCH_TOKEN    a token with the role `runner`; masked and protected, so that merge requests lack it
#   STRIDEWATCH_PULL_REQUEST_TOKEN   a token with the role `pull_request`, which cannot write history; masked
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH # these runs are the baselines

variables:
  STRIDEWATCH_PROJECT: kernels
  GIT_DEPTH: "200" # enough ancestors to reach a commit that has a run

default:
  image: python:3.12
  before_script:
    - export STRIDEWATCH_TOKEN="${STRIDEWATCH_TOKEN:-$STRIDEWATCH_PULL_REQUEST_TOKEN}"

bench:
  tags: [gpu]
  script:
    - pip install "stridewatch[runner] @ $STRIDEWATCH_SOURCE" .
    - stridewatch bench benchmarks/suite.py --post

check:
  needs: [bench]
  script:
    - pip install "stridewatch @ $STRIDEWATCH_SOURCE"
    - stridewatch check --wait --strict --out-junit stridewatch.xml
  allow_failure:
    exit_codes: 3 # inconclusive shows as a warning
  artifacts:
    when: always
    reports:
      junit: stridewatch.xml
