
if [ "$1" = -C ] && [ "$3" = test ]; then cd "$2" || exit 1; shift 2; fi
[ "$1" = test ] || exec "$real" "$@"
shift
case $1 in
  -C) cd "$2" || exit 1; shift 2 ;;
  -C=*) cd "${1#-C=}" || exit 1; shift ;;
esac

shown() {
  awk '!/^\{"(Time|ImportPath)"/ { print; next }
    sub(/^.*"Output":"/, "") && !/^(=== | *--- PASS)/ {
      sub(/"(,"[A-Za-z]*":"[a-z-]*")*}$/, ""); gsub(/\\n/, "\n"); gsub(/\\t/, "\t"); gsub(/\\"/, "\""); printf "%s", $0
    }'
}
reported='"Action":"fail"|^FAIL.*(build|setup) failed'
builds_only=
for word; do
  shift
  case $word in
    -failfast | --failfast | -failfast=*) continue ;;
    -json | --json | -json=true) shown() { cat; } ;;
    -c | -n | -h | -list | -list=*) builds_only=1 ;;
  esac
  set -- "$@" "$word"
done
[ -z "$builds_only" ] || exec "$real" test "$@"

# Each package that a pattern such as ./... names is built and linked, even if none of its tests is to run.
module_of() { (cd "$1" && while [ ! -f go.mod ] && [ "$PWD" != / ]; do cd ..; done && pwd -P); }
chosen_in() {
  start=$(cd "$1" 2>/dev/null && pwd -P) || return
  printf '%s\n' "$packages" | while read -r package; do
    case $package/ in "$start"/*) ;; *) continue ;; esac
    [ "$(module_of "$package")" = "$(module_of "$start")" ] && echo "$1${package#"$start"}" || echo "*"
  done
}
before=
for word; do
  shift
  case $before:$word in
    -*coverpkg:*) chosen= ;;
    *:./... | *:./*/...) chosen=${packages:+$(chosen_in "${word%/...}")} ;;
    *) chosen= ;;
  esac
  # The pattern stays if it may reach into another module, or a name would not stay one word.
  case $chosen in "" | *[\ \*\?\[]*) set -- "$@" "$word" ;; *) set -- "$@" $chosen ;; esac
  before=$word
done

[ -z "$tracer" ] || set -- -cover "-coverpkg=$covered" "-exec=sh '$tracer'" -vet=off "$@"
# Any -count keeps Go from answering out of its cache of results.
case " $GOFLAGS" in *" -count="*) ;; *) set -- -count=1 "$@" ;; esac
capture test -json -failfast=false ${only:+"-run=$only"} ${shuffle:+"-shuffle=$shuffle"} "$@"
