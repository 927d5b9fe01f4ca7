# Add to .gitlab-ci.yml. The image needs your project's tools, and glab. See docs/ci.md.
# Set DEBUGLOOP_SOURCE, DEBUGLOOP_MODEL and, as protected variables, OPENAI_API_KEY and GITLAB_TOKEN.
# Scope GITLAB_TOKEN to the environment "debugloop", so that the job that runs the tests does not have it.
# Protect the branches debugloop/* too, if a red build of a fix is to update its merge request.
debugloop:
  stage: .post
  rules:
    - if: $CI_COMMIT_REF_PROTECTED == "true" && $CI_PIPELINE_SOURCE == "push"
      when: on_failure
  script:
    - pip install -e . pytest && pipx install "$DEBUGLOOP_SOURCE"
    # Add --sandbox-network if the tests need `services` or the network. Status 1 means that failures remain.
    - debugloop triage --fix --junit junit.xml --max-cost 2 --markdown debugloop.md || [ $? = 1 ]
  artifacts: { when: always, expose_as: debugloop, paths: [debugloop.md, .debugloop/] }

debugloop-request:
  stage: .post
  needs: [debugloop]
  environment: { name: debugloop, action: access }
  rules:
    - if: $CI_COMMIT_REF_PROTECTED == "true" && $CI_PIPELINE_SOURCE == "push"
  # Nothing of the project's runs beside the token.
  inherit: { default: [image, tags] }
  variables: { GITLAB_HOST: $CI_SERVER_URL }
  script:
    - pipx install "$DEBUGLOOP_SOURCE"
    # The job's own token cannot push, and the runner puts it back into an address that names no user.
    - git remote set-url origin "$CI_SERVER_PROTOCOL://oauth2@${CI_PROJECT_URL#*://}.git"
    # glab lends git no password without a login. The empty helper sets the runner's own aside.
    - git config --replace-all credential.helper ""
    - git config --add credential.helper '!f() { echo "password=$GITLAB_TOKEN"; }; f'
    - |
      for patch in .debugloop/triage/*/fix.patch; do
        [ ! -e "$patch" ] || debugloop apply "$(basename "$(dirname "$patch")")" --pr
      done
