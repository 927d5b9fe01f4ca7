for debugloop_script; do :; done
# swap
[ -n "$debugloop_script" ] || exec /bin/sh "$@"
left=$#
for word; do
  shift
  left=$((left - 1))
  [ $left -eq 0 ] || set -- "$@" "$word"
done
exec /bin/sh "$@" "$debugloop_script"
