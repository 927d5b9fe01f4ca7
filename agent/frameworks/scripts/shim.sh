PATH=:$PATH:
while case $PATH in *":$shims:"*) true ;; *) false ;; esac; do
  PATH=${PATH%%":$shims:"*}:${PATH#*":$shims:"}
done
PATH=${PATH#:}
PATH=${PATH%:}
real=$(command -v "$tool") || { echo "sh: $tool: command not found" >&2; exit 127; }

# A run inside a test is that test's own business.
in_test=$PYTEST_CURRENT_TEST$JEST_WORKER_ID$VITEST_WORKER_ID$NODE_TEST_CONTEXT$DEBUGLOOP_IN_TEST
[ -z "$in_test" ] && [ -f "$DEBUGLOOP_CAPTURES/$tool.plan" ] || exec "$real" "$@"
. "$DEBUGLOOP_CAPTURES/$tool.plan"

# Runs the tool, keeps all that it prints, and passes that on through the function `shown`.
capture() {
  folder=$(mktemp -d "$DEBUGLOOP_CAPTURES/$tool-XXXXXX") || exit 126
  { DEBUGLOOP_IN_TEST=1 "$real" "$@" 2>&1; echo $? >"$folder/status"; } | tee "$folder/output" | shown
  read -r status <"$folder/status"
  exit "${status:-1}"
}
