# ctest builds nothing, so the command may be about to run programs that are older than an edit.
build=$("$@" -N 2>/dev/null | sed -n 's/^Test project //p')
while [ -n "$build" ] && [ ! -f "$build/CMakeCache.txt" ]; do build=${build%/*}; done
[ -n "$build" ] || return 0
cached() { sed -n "s/^$1:INTERNAL=//p" "$build/CMakeCache.txt"; }
source=$(cached CMAKE_HOME_DIRECTORY)
while [ -n "$source" ] && [ ! "$source" -ef "$top" ]; do source=${source%/*}; done
[ -n "$source" ] || { echo "$build" >"$folder/foreign" && exit 1; }
echo "$build" >"$folder/build"

cmake=$(cached CMAKE_COMMAND) query=$build/.cmake/api/v1/query/client-debugloop
if [ ! -f "$query/codemodel-v2" ]; then
  mkdir -p "$query" && : >"$query/codemodel-v2" && "$cmake" "$build" >/dev/null || exit
fi
config=$(printf '%s\n' "$@" | sed -n -e '/^-C$/{n;p;}' -e '/^--build-config$/{n;p;}')
"$cmake" --build "$build" ${config:+--config "$config"} ${DEBUGLOOP_TARGETS:+--target all $DEBUGLOOP_TARGETS} || exit
"$@" --show-only=json-v1 >"$folder/tests.json" 2>/dev/null
: >"$folder/built"
