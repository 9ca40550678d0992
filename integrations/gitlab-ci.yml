# Set LOOPX_SOURCE, among the project's CI/CD variables, to the git URL of your copy of LoopX.
# A maintainer accepts an objection by adding its id to the variable PROVE_ACCEPT there.
prove:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - python -I -m venv /opt/loopx
    - /opt/loopx/bin/pip install --quiet "git+$LOOPX_SOURCE"
    - pip install --quiet pytest
    - git fetch --quiet origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - >-
      /opt/loopx/bin/loopx prove --base FETCH_HEAD --check "python -m pytest -q"
      --accept "${PROVE_ACCEPT:-}" --also markdown=proof.md
  artifacts:
    when: always
    expose_as: proof
    paths: [proof.md]
