
# PROGRAM ARGUMENT...     Starts a runner that writes JUnit XML. If that is a test run, it gets our arguments.
command -v "$1" >/dev/null || { echo "sh: $1: command not found" >&2; exit 127; }
! is_nested || exec "$@"
is_run=
for word; do
  ! is_exempt "$word" || exec "$@"
  ! is_start "$word" || is_run=1
done
[ -n "$is_run" ] || exec "$@"

export DEBUGLOOP_IN_TEST=1
folder=$(mktemp -d "$run/$name-XXXXXX") || exit 126
report=$folder/report.xml
set_up "$@"
for word; do
  shift
  stops_early "$word" || set -- "$@" "$word"
  if [ -n "$is_run" ] && is_start "$word"; then
    is_run=
    eval "set -- \"\$@\" $added"
  fi
done
exec "$@" 2>&1 # In one stream, what a test prints stands beside its verdict.
