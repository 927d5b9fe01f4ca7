PATH=:$PATH:
while case $PATH in *":$shims:"*) true ;; *) false ;; esac; do
  PATH=${PATH%%":$shims:"*}:${PATH#*":$shims:"}
done
PATH=${PATH#:}
PATH=${PATH%:}
real=$(command -v "$tool") || { echo "sh: $tool: command not found" >&2; exit 127; }

! is_nested && [ -f "$DEBUGLOOP_CAPTURES/$tool.plan" ] || exec "$real" "$@"
. "$DEBUGLOOP_CAPTURES/$tool.plan"

# Runs the tool, keeps all that it prints, and passes that on through the function `shown`.
capture() {
  folder=$(mktemp -d "$DEBUGLOOP_CAPTURES/$tool-XXXXXX") || exit 126
  { DEBUGLOOP_IN_TEST=1 "$real" "$@" 2>&1; echo $? >"$folder/status"; } | tee "$folder/output" | shown
  read -r status <"$folder/status"
  # These failures are in our report, so whatever comes after the tests can run too.
  [ "$status" != 0 ] && grep -Eaq "$reported" "$folder/output" && : >"$folder/excused" && exit 0
  exit "${status:-1}"
}
