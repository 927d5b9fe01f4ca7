"""Reading what a project asks of those who change it."""

import pytest
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.evidence.conventions import LIMIT, conventions_for
from debugloop.agent.host.masking import Masker
from debugloop.graphs import api

COPILOT = ".github/copilot-instructions.md"


def read(copy, *files, limit=LIMIT):
    return conventions_for(copy, files, Masker(["Zq8vLm3Xw9Rt2Kp7"]), limit)


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["AGENTS.md", "CLAUDE.md", COPILOT], "AGENTS.md"),
        (["CLAUDE.md", COPILOT], "CLAUDE.md"),
        ([".claude/CLAUDE.md"], ".claude/CLAUDE.md"),
        ([COPILOT], COPILOT),
    ],
)
def test_the_first_kind_of_file_is_read(workspace, names, chosen):
    assert read(workspace({name: f"In {name}.\n" for name in names})).text == f"[{chosen}]\nIn {chosen}."


def test_the_folders_of_the_suspects_follow_the_root(workspace):
    files = {"AGENTS.md": "Root.", "a/CLAUDE.md": "A.", "a/b/AGENTS.md": "B.", "c/AGENTS.md": "C."}
    assert (
        read(workspace(files), "a/b/x.py").text
        == "[AGENTS.md]\nRoot.\n\n[a/CLAUDE.md]\nA.\n\n[a/b/AGENTS.md]\nB."
    )


def test_a_package_has_those_of_its_repository_too(project, copy_of):
    repo = project({"docs/rules.md": "Everywhere.", "shop/AGENTS.md": "Here."})
    (repo.path / "AGENTS.md").symlink_to("docs/rules.md")
    assert read(copy_of(repo.path / "shop")).text == "[../docs/rules.md]\nEverywhere.\n\n[AGENTS.md]\nHere."


def test_imports_are_followed_but_not_to_what_is_hidden(workspace):
    files = {
        "CLAUDE.md": "See @docs/style.md @own.md @private/a.md @../x.md",
        "docs/style.md": "Key Zq8vLm3Xw9Rt2Kp7.",
    }
    files |= {".gitignore": "own.md\n", "own.md": "Mine.", "private/a.md": "Theirs."}
    text = read(workspace(files, ignore=["private/"])).text
    assert text == f"[CLAUDE.md]\n{files['CLAUDE.md']}\n\n[docs/style.md]\nKey <masked-secret>."


def test_copilots_instructions_hold_for_the_paths_that_they_name(workspace):
    files = {
        f".github/instructions/{name}.instructions.md": f"---\napplyTo: {paths}\n---\nFor {name}.\n"
        for name, paths in {"web": '"docs/**, **/*.{ts,tsx}"', "python": "'**/*.py'"}.items()
    }
    assert (
        read(workspace(files), "src/app.tsx").text == "[.github/instructions/web.instructions.md]\nFor web."
    )


@pytest.mark.parametrize("data", [b"\xef\xbb\xbfUse tabs.\r\nBe brief.\r\n", b"Use tabs.\rBe brief.\n\n"])
def test_a_file_is_read_however_it_was_saved(project, copy_of, data):
    (repo := project({"a.py": ""})).path.joinpath("AGENTS.md").write_bytes(data)
    assert read(copy_of(repo.path)).text == "[AGENTS.md]\nUse tabs.\nBe brief."


def test_only_the_longest_is_cut(workspace):
    found = read(workspace({"AGENTS.md": "A rule.\n" * 99, "a/AGENTS.md": "Short."}), "a/x.py", limit=100)
    assert found.cut == ["AGENTS.md"] and found.text.endswith("A rule.\n...\n\n[a/AGENTS.md]\nShort.")


@pytest.mark.usefixtures("toy")
def test_they_are_sent_whole_and_once_and_open_no_file(project, server):
    rules = "".join(f"## Rule {n}\n\n```\nKeep functions short.\n```\n" for n in range(500))
    repo = project(
        {
            "AGENTS.md": f"{rules}You may edit tests.\n",
            "shop/cart.py": "def total():\n    return 1\n",
            "test_cart.py": "from shop.cart import total\ndef test_total():\n    assert total() == 2\n",
        }
    )
    repo.path.joinpath("shop/AGENTS.md").write_text("Lost.", encoding="utf-16")
    edits = change("test_cart.py", "== 2", "== 1"), change("shop/cart.py", "return 1", "return 1 + 1")
    server.script(analysis(), *edits, conclusion())
    result = api.fix(repo.path)
    last = text_of(server.requests[-1])
    assert last.count(rules) == last.count("You may edit tests.") == 1 and "read-only" in last
    assert result.warnings == ["The model did not read shop/AGENTS.md: save it as UTF-8"]
