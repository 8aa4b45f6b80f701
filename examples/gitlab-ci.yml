# Merge requests are judged against the results of the target branch's latest successful pipeline.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

eval:
  script:
    - mkdir -p flipgate-results
    - ./run-evals flipgate-results/ # your eval, writing per-case results there
  artifacts:
    paths: [flipgate-results/]

gate:
  image: python:3.11
  needs: [eval]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - pip install "git+https://github.com/OWNER/flipgate@v0.1.0"
    - >-
      curl --fail --silent --show-error --location --output baseline.zip
      "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/jobs/artifacts/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME/download?job=eval&job_token=$CI_JOB_TOKEN"
    - python -m zipfile --extract baseline.zip flipgate-baseline
  script:
    - >-
      flipgate compare flipgate-baseline/flipgate-results flipgate-results
      --warn-exit-code 42 --html flipgate-report.html
  allow_failure:
    exit_codes: [42] # a warning shows in orange and does not stop the merge
  artifacts:
    when: always
    expose_as: flipgate report
    paths: [flipgate-report.html]
