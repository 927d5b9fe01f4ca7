
# Scripts and tests look for what was built under target/.
if [ -n "$link" ] && [ ! -L "$link" ] && { [ ! -e "$link" ] || [ -f "$link/CACHEDIR.TAG" ]; }; then
  rm -rf "$link" && ln -s "$builds" "$link"
fi

# Unless it is on PATH, cargo looks there first, and would miss our script for nextest.
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

subcommand=
for word; do
  case $word in
    --no-run | --list | -h | --help) exec "$real" "$@" ;;
    +* | -*) ;;
    *) subcommand=${subcommand:-$word} ;;
  esac
done
case $subcommand in test | t) ;; *) exec "$real" "$@" ;; esac

shown() { grep -a -v '^{"reason":'; }
reported='^test result: FAILED'
is_value= separator=--
for word; do
  shift
  [ -z "$is_value" ] || { is_value= && continue; }
  case $one_thread$word in
    1--test-threads) is_value=1 && continue ;;
    1--test-threads=*) continue ;;
  esac
  case $word in
    --message-format | --format | --color) is_value=1 && continue ;;
    --message-format=* | --format=* | --color=*) continue ;;
    -q | --quiet | -v | -vv | --verbose | --no-fail-fast | --fail-fast | --nocapture | --no-capture) continue ;;
    --) separator= ;;
    "$subcommand") set -- "$@" "$word" --no-fail-fast --message-format=json && subcommand= && continue ;;
  esac
  set -- "$@" "$word"
done

# Only with one thread does the harness name a test before running it, and so the one that hangs or crashes.
[ -z "$one_thread" ] || export RUST_TEST_THREADS=1
export CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false
unset RUST_TEST_NOCAPTURE
set -f
capture "$@" ${only:+$separator $only}
