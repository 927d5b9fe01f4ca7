
# step expect NUMBER...             These steps are to run.
# step NUMBER STATUS COMMAND...     Runs one. If it fails with a status like STATUS, the script goes on.
# step skip COMMAND...              Leaves one out.
if [ "$1" = skip ]; then
  shift
  ! is_nested || exec "$@"
  exit 0
fi
if [ "$1" = expect ]; then
  shift
  is_nested || echo "$@" >>"$run/expected"
  exit 0
fi
number=$1 passable=$2
shift 2
! is_nested || exec "$@"

# Files, since a pipe would wait for the children that a test leaves, or be closed early by `head`.
folder=$(mktemp -d "$run/step-$number-XXXXXX") || exit 126
events() { wc -c 2>/dev/null <"$run/events" || echo 0; }
events >"$folder/started"
DEBUGLOOP_STEP=${folder##*/} "$@" >"$folder/output" 2>"$folder/errors"
status=$?
events >"$folder/ended"
cat "$folder/output"
cat "$folder/errors" >&2
echo $status >"$folder/status"
[ $status -lt 126 ] || exit $status
case $status in $passable) : >"$folder/passed-over" && exit 0 ;; esac
exit $status
