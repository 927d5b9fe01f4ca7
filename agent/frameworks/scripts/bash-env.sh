debugloop_script=${BASH_EXECUTION_STRING-}
# swap
if [ -n "$debugloop_script" ] && [ -n "${MAKELEVEL-}${npm_lifecycle_event-}" ]; then
  eval "$debugloop_script"
  exit
fi
