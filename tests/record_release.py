"""Record what a release must go on supporting, in tests/released: `python tests/record_release.py`.

The stored files come from real runs against scripted replies. A format version is recorded only once.
"""

import inspect
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer
from eval_examples import GIVE_UP, answer, make_suite, variant
from projects import Project
from pydantic import BaseModel
from sample_sessions import LOGIN, RELEASED, TWO_STEP_FIX
from scripted import Raw, ScriptedServer

from debugloop.agent.evaluation import summary
from debugloop.agent.host.files import write_atomically
from debugloop.agent.session import schema
from debugloop.agent.triage import batch
from debugloop.app import cli
from debugloop.graphs import api, evaluate, triage


def resolved_session(folder, server, settings):
    repo = Project.create(folder / "shop", LOGIN).path
    server.script(*TWO_STEP_FIX)
    result = api.fix(repo, settings=settings, session_id="finished", ticket="SHOP-412")
    assert result.outcome == "resolved", result.reason
    return result.session_file.parent


def fixed_triage(folder, server, settings):
    repo = Project.create(folder / "shop", LOGIN).path
    triage.triage(repo, settings=settings)
    server.script("Nobody is active, so the list is empty.", *TWO_STEP_FIX)
    result = triage.triage(repo, settings=settings, fix=True, explain=True, baseline="last")
    assert result.outcome == "resolved", result.reason
    return Path(result.patch_file).parent


def finished_evaluation(folder, server, settings):
    make_suite(folder, "scores")
    server.answer = answer
    variants = ["default", variant(folder / "timid", system_md=GIVE_UP)]
    out = evaluate.evaluate(folder / "suite.toml", variants, repo=folder / "shop", settings=settings).out
    shutil.rmtree(out / "sessions")
    shutil.copy(folder / "suite.toml", out)
    return out


def unfinished_evaluation(folder, server, settings):
    """The first case is done, and the second was stopped in its first attempt."""
    make_suite(folder, "first", "second")
    server.answer = answer
    server.script(*[answer] * 4, lambda _: os.kill(os.getpid(), signal.SIGINT) or time.sleep(2) or Raw())
    variants = ["default", timid_variant(folder)]
    evaluation = evaluate.evaluate(folder / "suite.toml", variants, repo=folder, settings=settings)
    assert (evaluation.ending, len(evaluation.results)) == ("interrupted", 2)
    for result in evaluation.results:
        shutil.rmtree(evaluation.out / "sessions" / result.session)
    return evaluation.out


def timid_variant(folder):
    """One of its phrases is as 0.3.0 shipped it."""
    phrases = 'no_reason = "No reason was given."\npath_hint = " Is it $near?"\n'
    return variant(
        folder / "timid", system_md=GIVE_UP, variant_toml="max_iterations = 3", phrases_toml=phrases
    )


def stopped_triage(folder, server, settings):
    """All of `.debugloop`, with a session that has made the first of its two changes."""
    repo = Project.create(folder / "shop", LOGIN).path
    server.script(*TWO_STEP_FIX[:2], Raw(401, {"error": {"message": "wrong key"}}))
    result = triage.triage(repo, settings=settings.changed(test_cmd="pytest"), fix=True)
    assert result.outcome == "model_unavailable", result.reason
    return repo / ".debugloop"


def record(destination, run):
    with tempfile.TemporaryDirectory() as temporary, ScriptedServer() as server:
        os.environ["OPENAI_API_KEY"] = "not-needed"
        settings = api.Settings(base_url=server.url, model="scripted", input_price=2, output_price=10)
        folder = run(Path(temporary).resolve(), server, settings)
        neutral = {str(Path(temporary).resolve()): "", sys.prefix: "/shop/.venv", sys.base_prefix: "/usr"}
        for file in folder.rglob("*"):
            if file.suffix in (".json", ".jsonl", ".patch", ".toml") and file.name != "biome.json":
                text = file.read_text()
                for here, there in neutral.items():
                    text = text.replace(here, there)
                assert tempfile.gettempdir() not in text, f"{file.name} holds a path of this machine"
                write_atomically(destination / file.relative_to(folder), text.encode())


def interface():
    """The flags of each command, the arguments of each documented function and the keys of each result."""
    names, commands = {}, {"debugloop": typer.main.get_command(cli.build())}
    while commands:
        name, command = commands.popitem()
        names[name] = [
            flag
            for option in command.params
            for flag in (*option.opts, *option.secondary_opts)
            if flag[0] == "-"
        ]
        commands |= {f"{name} {word}": inner for word, inner in getattr(command, "commands", {}).items()}
    for module, member in documented_imports():
        thing = getattr(import_module(module), member)
        if inspect.isfunction(thing):
            names[f"{module}.{member}"] = list(inspect.signature(thing).parameters)
            names[f"{module}.{member}()"] = list(keys_of(thing.__annotations__["return"]))
        else:
            names[f"{module}.{member}"] = list(keys_of(thing, depth=1))
    return names


def documented_imports():
    manual = (Path(__file__).parents[1] / "docs/reference/api.md").read_text()
    lines = re.findall(r"(?m)^from (debugloop\S+) import (.+)", manual)
    return [(module, member) for module, members in lines for member in members.split(", ")]


def keys_of(kind, depth=2):
    """The keys of a result, as paths. The classes that hold them may have any name."""
    for inner in get_args(kind):
        yield from keys_of(inner, depth)
    if depth and inspect.isclass(kind) and issubclass(kind, BaseModel):
        for key, field in kind.model_fields.items():
            yield key
            yield from (f"{key}.{each}" for each in keys_of(field.annotation, depth - 1))


def released_interface():
    lines = (RELEASED / "interface.txt").read_text().splitlines()
    return {name: parts.split() for name, _, parts in (line.partition(":") for line in lines)}


if __name__ == "__main__":
    for place, run in {
        f"session/{schema.FORMAT_VERSION}": resolved_session,
        f"triage/{batch.FORMAT_VERSION}": fixed_triage,
        f"evaluation/{summary.FORMAT_VERSION}": finished_evaluation,
        f"triage/{batch.FORMAT_VERSION}-stopped": stopped_triage,
        f"evaluation/{summary.FORMAT_VERSION}-stopped": unfinished_evaluation,
    }.items():
        if not (RELEASED / place).exists():
            record(RELEASED / place, run)
    lines = (" ".join([f"{name}:", *parts]) for name, parts in sorted(interface().items()))
    (RELEASED / "interface.txt").write_text("\n".join(lines) + "\n")
