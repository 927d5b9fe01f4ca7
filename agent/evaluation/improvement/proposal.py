"""Asking a model for edits to the templates, and making a checked variant folder of its reply."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...domain.text import clip, headline, printable
from ...edits.reply import Block, parse_reply
from ...errors import UsageError
from ...host.files import read_toml, write_atomically
from ...host.refusal import EditRefusedError
from ...host.temp import remove_tree
from ...llm.calls import Message, read_calls
from ...llm.client import ModelClient
from ...llm.prompts import SHIPPED, Prompts, shipped_variants
from ..summary import Result
from ..variants import Variant
from .record import Candidate

EDITABLE = ("system.md", "analyze.md", "change.md", "edits.md", "situation.md", "write_test.md")
"""Those that hold instructions. The others lay out evidence."""
MOST_ADDED = 2_000
_SESSION_LIMIT = 8_000
_LATER_TURNS = 6
_OF_ONE_CASE = re.compile(r"\btest_\w+|\b[\w-]+\.(?:py|[jt]sx?|go|rs|java|c|cc|cpp)\b")


@dataclass(frozen=True)
class Shown:
    """A session as the proposer sees it: what the model was sent and said, and whether that fixed the bug."""

    result: Result
    turns: list[tuple[str, str]]


def shown(result: Result, sessions: Path, limit: int) -> Shown:
    calls = [call for call in read_calls(sessions / str(result.session) / "calls.jsonl") if not call.error]
    turns = [
        turn for call in calls for turn in (("Sent", call.messages[-1]["content"]), ("Reply", call.reply))
    ]
    later = turns[1:][-_LATER_TURNS:]
    room = [limit // 2, *(limit // (2 * len(later)) for _ in later)]
    return Shown(
        result, [(who, clip(text, most)) for (who, text), most in zip(turns[:1] + later, room, strict=False)]
    )


def ask(
    client: ModelClient,
    prompts: Prompts,
    results: Sequence[Result],
    sessions: Path,
    earlier: Sequence[Candidate],
) -> tuple[str, list[Shown]]:
    """The reply, and the sessions that it saw. A small model is asked only for sentences to add."""
    results = results[: 2 if client.is_small else None]
    limit = min(_SESSION_LIMIT, client.window * (1 if client.is_small else 2) // (len(results) + 2))
    seen = [shown(result, sessions, limit) for result in results]
    templates = {name: prompts.sources[name] for name in EDITABLE[: 1 if client.is_small else None]}
    text = Prompts.load("default").render(
        "improve", templates=templates, sessions=seen, earlier=earlier[-10:], is_small=client.is_small
    )
    request: Message = {"role": "user", "content": text}
    return client.text("improve", [request], temperature=0.8, max_tokens=100).text, seen


def edited(prompts: Prompts, reply: str, seen: Sequence[Shown], is_small: bool) -> tuple[dict[str, str], str]:
    """All templates after the reply's edits, and its idea. A UsageError says why it cannot be tried."""
    sources, reply = dict(prompts.sources), printable(reply).strip()
    if is_small:
        sources["system.md"] = f"{sources['system.md'].rstrip()}\n{reply}\n"
        idea = reply
    else:
        try:
            parsed = parse_reply(reply, EDITABLE.__contains__)
        except EditRefusedError as error:
            raise UsageError(str(error)) from error
        name, idea = "", parsed.description
        for block in (each for each in parsed.edits if isinstance(each, Block)):
            name = next((each.path for each in block.headings if each.path in sources), name)
            if name not in EDITABLE:
                raise UsageError(f"a block names none of the templates {', '.join(EDITABLE)}")
            sources[name] = _replaced(sources[name], block, name)
    before, after = "".join(prompts.sources.values()), "".join(sources.values())
    if before.split() == after.split():
        raise UsageError("it changes no template")
    if len(after) > len(before) + MOST_ADDED:
        raise UsageError(f"it adds more than {MOST_ADDED:,} characters")
    known = {word for each in seen for _, text in each.turns for word in _OF_ONE_CASE.findall(text)}
    if named := known.intersection(_OF_ONE_CASE.findall(after)).difference(_OF_ONE_CASE.findall(before)):
        raise UsageError(f"it names {min(named)}, which belongs to one case")
    return sources, headline(idea, 300)


def _replaced(text: str, block: Block, name: str) -> str:
    old, new = ("\n".join(line.rstrip("\n") for line in lines) for lines in (block.search, block.replace))
    if not old.strip():
        return f"{text.rstrip()}\n{new}\n"
    if text.count(old) != 1:
        raise UsageError(f"a SEARCH text occurs {text.count(old)} times in {name}")
    return text.replace(old, new)


def write_variant(folder: Path, sources: Mapping[str, str], start: Variant, given: str) -> None:
    """With the settings and phrases of `start`, which the user named as `given`. UsageError if invalid."""
    remove_tree(folder)
    default, name = Prompts.load("default").sources, start.settings.prompts
    files = {file: text.encode() for file, text in sources.items() if text != default[file]}
    home = SHIPPED / name if name in shipped_variants() else Path(name)
    for file in ("prompts.toml", "phrases.toml") if name != "default" else ():
        if (home / file).exists():
            files[file] = (home / file).read_bytes()
    if start.own:
        own = read_toml(Path(given).expanduser() / "variant.toml")
        lines = (f"{key} = {json.dumps(own[key], ensure_ascii=False)}\n" for key in own if key != "prompts")
        files["variant.toml"] = "".join(lines).encode()
    for file, data in files.items():
        write_atomically(folder / file, data)
    Prompts.load(str(folder))


def difference(before: Prompts, after: Prompts) -> str:
    """As a unified diff."""
    lines: list[str] = []
    for name in sorted(before.sources):
        old, new = (each.sources[name].splitlines() for each in (before, after))
        lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines)
