# build NAME COMMAND...     Runs it, unless it ran well on these files before and all that it wrote is intact.
known=$builds/$(printf '%s\0' "$PWD" "$@" | cksum | tr ' ' -)
shift
! is_nested || exec "$@"

sums() { xargs -0 cksum <"$known.files" 2>&1; }
began=$run/build-${known##*/}
# The second turn of a loop may build something else with the same words.
[ ! -e "$began" ] || { rm -f "$known.files"; exec "$@"; }
: >"$began"
[ -n "$may_skip" ] && [ -s "$known.files" ] && sums | cmp -s - "$known.sums" && exit 0

rm -f "$known.files"
heard() { cat "$run/events" "$run"/go-*/output "$run"/cargo-*/output 2>/dev/null | wc -c; }
before=$(heard)
"$@" || exit
[ "$(heard)" = "$before" ] || exit 0 # It ran tests too.
find "$top" \( -name node_modules -o -name .git -o -name __pycache__ \) -prune -o -type f -cnewer "$began" -print0 \
  >"$known.files" 2>/dev/null
sums >"$known.sums"
! grep -q '\.xml$' "$known.sums" || rm -f "$known.files" # Perhaps their reports.
exit 0
