# Add to .gitlab-ci.yml, in a stage after the tests. The image needs your project's tools, and glab.
# Set DEBUGLOOP_SOURCE, DEBUGLOOP_MODEL and, as protected variables, OPENAI_API_KEY and GITLAB_TOKEN.
debugloop:
  stage: .post
  rules:
    - if: $CI_COMMIT_REF_PROTECTED == "true" && $CI_PIPELINE_SOURCE == "push"
      when: on_failure
  script:
    - pip install -e . pytest && pipx install "$DEBUGLOOP_SOURCE"
    - git remote set-url origin "$CI_PROJECT_URL.git" # The job's own token cannot push.
    - debugloop triage --fix --pr --junit junit.xml --max-cost 2 --markdown debugloop.md
  artifacts: { when: always, expose_as: debugloop, paths: [debugloop.md, .debugloop/] }
