"""Write the parts of the manual that come from the code. With --check, only name those that are stale."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from typer.main import get_command

from debugloop.agent.host.settings import CONFIGS, NOT_FOR_REPOS, Settings
from debugloop.agent.session.session import session_schema
from debugloop.app.cli import build
from debugloop.app.help import EXAMPLES, sections
from debugloop.graphs import fix

DOCS = Path(__file__).parent
NOTICE = "<!-- `make docs` writes everything below. -->"
LEAST_SHARERS = 3
"""A flag that so many commands have is explained once."""

Row = tuple[str, str]
"""A flag as it is typed, and its help."""

_HEADING_OR_SETTING = re.compile(r"^## (.+)|^# (.+)\n(?:# )?(\w+) = *(.*)", re.MULTILINE)


def commands() -> Iterator[str]:
    found = dict(_leaves(get_command(build())))
    panels = {name: sections(command) for name, command in found.items()}
    counts = Counter(row for each in panels.values() for rows in each.values() for row in rows)
    shared: dict[str, list[Row]] = {}
    for heading, rows in panels["fix"].items():
        if common := [row for row in rows if row[0].startswith("-") and counts[row] >= LEAST_SHARERS]:
            shared[heading] = common
    for name, command in found.items():
        examples = "\n".join(f"debugloop {each}" for each in EXAMPLES[command.name])
        yield f"\n## {name}\n\n{command.help}\n\n```sh\n{examples}\n```"
        rows = list(chain(*panels[name].values()))
        if own := [_explained(row) for row in rows if row not in chain(*shared.values())]:
            yield "\n" + "\n".join(own)
        if also := [text for heading, group in shared.items() if (text := _taken(heading, group, rows))]:
            yield f"\nAlso {'; '.join(also)}."
    for heading, group in shared.items():
        yield f"\n## {heading}\n"
        yield from map(_explained, group)


def _taken(heading: str, group: list[Row], rows: list[Row]) -> str:
    """Which of a group of shared flags are among `rows`, in the fewest words."""
    has = [f"`{row[0].split()[0]}`" for row in group if row in rows]
    lacks = [f"`{row[0].split()[0]}`" for row in group if row not in rows]
    if len(has) <= len(lacks) + 2 and lacks:
        return ", ".join(has)
    return f"[{heading}](#{heading.lower()})" + f" without {', '.join(lacks)}" * bool(lacks)


def _leaves(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _leaves(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _explained(row: Row) -> str:
    return f"- `{row[0]}`: {row[1]}".removesuffix(": ")


def settings() -> Iterator[str]:
    entries = _HEADING_OR_SETTING.findall((CONFIGS / "default.toml").read_text())
    if lacking := Settings.model_fields.keys() - {key for _, _, key, _ in entries}:
        sys.exit(f"configs/default.toml needs a one-line comment above {', '.join(sorted(lacking))}")
    for heading, meaning, key, default in entries:
        if heading:
            yield f"\n## {heading}\n"
        else:
            value = "" if default in ("", '""', "[]") else f" = {default}"
            yield f"- `{key}{value}`{'†' * (key in NOT_FOR_REPOS)}: {meaning}"


def with_graph(page: str) -> str:
    """The page with its drawing made anew. An edge that depends on the state is dotted."""
    drawn = fix.graph.get_graph()
    order = list(drawn.nodes)
    edges = sorted(drawn.edges, key=lambda edge: (order.index(edge.source), order.index(edge.target)))
    lines = [f"  {edge.source} {'-.->' if edge.conditional else '-->'} {edge.target}" for edge in edges]
    drawing = "\n".join(
        ["```mermaid", "flowchart TD", "  __start__([start])", "  __end__([end])", *lines, "```"]
    )
    return re.sub(r"(?s)```mermaid\n.*?```", drawing, page)


def generated() -> Iterator[tuple[Path, str]]:
    for name, lines in (("commands", commands()), ("settings", settings())):
        page = DOCS / "reference" / f"{name}.md"
        introduction = page.read_text(encoding="utf-8").partition(NOTICE)[0]
        yield page, "\n".join([introduction + NOTICE, *lines, ""])
    yield DOCS / "architecture.md", with_graph((DOCS / "architecture.md").read_text(encoding="utf-8"))
    yield DOCS / "session.schema.json", json.dumps(session_schema(), indent=2) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    stale = {file: text for file, text in generated() if file.read_text(encoding="utf-8") != text}
    if is_check and stale:
        sys.exit(f"Out of date, so run `make docs`: {', '.join(file.name for file in stale)}")
    for file, text in stale.items():
        file.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
