"""`fix --flaky` on flaky tests: is a patch that only halves the rate refused, and the right one accepted?

python -m benchmarks.flaky [NAME ...] [--base-url URL | --relay COMMAND] [--model NAME] [--out FOLDER]
With a server, its model is asked in place of the scripted one, and plain runs then judge its patch.
If it hands over for a fault in the test, that file is opened as the hand-over advises.
"""

import argparse
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from scripted import ScriptedServer, analysis, change, conclusion, purpose_of, text_of

from ..versus import relay
from .cases import Case, load


def scripted(case: Case, args: argparse.Namespace) -> bool:
    note = "PLAN: The maintainers' fix may be too long for a plain edit." if case.package else "Mend it."
    changes = [change(case.file, case.old, new, note) for new in (case.half, case.right)]

    def answer(request: dict) -> str:
        if purpose_of(request) != "change":
            return analysis() if purpose_of(request) == "analyze" else conclusion()
        is_questioned = "only a question" in request["messages"][-1]["content"]
        return "CONFIRM" if is_questioned else changes.pop(0) if changes else "HANDOVER: no more"

    with TemporaryDirectory() as scratch, ScriptedServer(answer) as server:
        project = case.build(Path(scratch, "project"))
        flags = [
            "--base-url",
            server.url,
            "--model",
            "scripted",
            *["--allow-edit", case.file] * case.is_in_test,
        ]
        done = project.run("fix", case.target, *case.flags, "--apply", "--json", *flags)
        if args.out and server.requests:
            (args.out / f"{case.name}.md").write_text(text_of(server.requests[-1]))
        text = project.read(case.file)
        is_right = done.status == 0 and text == case.files[case.file].replace(case.old, case.right)
        tried = done.session["run"]["progress"]["attempts"]
    half = "ACCEPTED" if case.half in text else "failed a run" if len(tried) > 1 else "was refused"
    _print(
        case, done.json, f"the halving patch {half}; the right one was {'accepted' if is_right else 'NOT'}"
    )
    return is_right


def blind(case: Case, args: argparse.Namespace) -> bool:
    out = (args.out / case.name).resolve()
    with (
        TemporaryDirectory() as scratch,
        relay(args.relay, out) if args.relay else nullcontext(args.base_url) as url,
    ):
        project = case.build(Path(scratch, "project"))
        flags = ["--base-url", url, "--model", args.model, "--apply", "--json"]
        waiting = {"DEBUGLOOP_REQUEST_TIMEOUT": "3600", "DEBUGLOOP_MAX_TIME": "7200"}
        done = project.run("fix", case.target, *case.flags, *flags, **waiting)
        if advised := [step for step in done.json["next_steps"] if "--allow-edit" in step]:
            done = project.run(*shlex.split(advised[0])[1:], *flags, **waiting)
        (out.parent / f"{case.name}.patch").write_text(project.git("diff"))
        is_fixed = done.status == 0 and not case.still_fails(project)
    calls = f"{done.json['usage']['calls']} calls{', after a hand-over' * bool(advised)}"
    _print(case, done.json, f"{done.json['outcome']}, {'fixed' if is_fixed else 'NOT fixed'}, {calls}")
    return is_fixed


def _print(case: Case, result: dict, said: str) -> None:
    runs = "".join(
        "{failed_before}/{runs_before} then {runs_after}".format(**each) for each in result["flaky"]
    )
    label = f"{case.name:16} {case.origin:8} {case.runner:10} {case.cause:12} {runs:18}"
    print(label, f"{result['usage']['seconds']:4.0f} s ", said, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    server = parser.add_mutually_exclusive_group()
    server.add_argument("--base-url")
    server.add_argument("--relay")
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, help="keeps the requests and patches")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    trial = blind if args.base_url or args.relay else scripted
    if trial is blind and not (args.model and args.out):
        parser.error("a server needs --model and --out")
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    cases = load(args.names)
    with ThreadPoolExecutor(args.jobs) as pool:
        held = list(pool.map(lambda case: trial(case, args), cases))
    print(f"\n{sum(held)} of {len(held)}")
    return int(trial is scripted and not all(held))


if __name__ == "__main__":
    sys.exit(main())
