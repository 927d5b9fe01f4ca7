"""The manual's links lead somewhere, its commands parse and its programs run."""

import re
import shlex
from pathlib import Path

import pytest
from scripted import analysis, conclusion, purpose_of
from shop import FILES, FIX
from typer.main import get_command

from debugloop.app.cli import build

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMAND = get_command(build())


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def code(language):
    return "\n".join(
        block for page in PAGES for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}


def test_every_command_and_flag_shown_exists():
    lines = re.findall(r"(?m)(?:^|\| )debugloop (.+)", code("sh").replace("\\\n", ""))
    assert lines
    for line in lines:
        command, words = COMMAND, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags, line


def test_every_program_shown_runs(project, server, toy, monkeypatch, capsys):
    files = {"shop/cart.py": FILES["shop/cart.py"], "test_cart.py": FILES["tests/test_cart.py"]}
    monkeypatch.chdir(project(files, name="shop").path.parent)
    monkeypatch.setenv("DEBUGLOOP_INPUT_PRICE", "1")
    monkeypatch.setenv("DEBUGLOOP_OUTPUT_PRICE", "1")
    replies = {"analyze": analysis(), "change": FIX, "conclude": conclusion()}
    server.answer = lambda request: replies[purpose_of(request)]
    exec(code("python"), names := {})
    printed = capsys.readouterr().out
    assert "+    return sum(prices)" in printed and "['decide']" in printed
    assert names["final"]["run"].outcome == "resolved"
