"""--bisect names the commit that broke the targets, in few runs, and leaves the repository alone."""

import subprocess

import pytest
from scripted import analysis, change, conclusion, text_of

from debugloop.graphs import api, triage
from debugloop.graphs.locate import locate

pytestmark = pytest.mark.usefixtures("toy")

CODE = "import json\n\n\ndef price(n):\n    return n * json.load(open('rates.json'))['unit']\n"
FILES = {"shop.py": CODE, "rates.json": '{"unit": 2}\n', "helper.py": ""}
TEST = {"test_shop.py": "import helper, shop\ndef test_price():\n    assert shop.price(3) == 6\n"}
FAULTS = {"shop.py": CODE.replace("n *", "n +"), "rates.json": '{"unit": 20}\n'}


def history(project, file, guilty, size=200, broken=((30, 45), (100, 112), (165, 172))):
    """Every tenth commit merges the three before it from a side branch. The test is from today."""
    repo, script, state = project(FILES), [], dict(FILES)
    for n in range(1, size + 1):
        state["log.txt"], state[file] = f"{n}\n", FAULTS[file] if n >= guilty else FILES[file]
        state["helper.py"] = "def (\n" if any(first <= n <= last for first, last in broken) else ""
        parents = (
            [f":{n - 4}", f":{n - 1}"] if n % 10 == 0 else [f":{n - 1}" if n > 1 else "refs/heads/main^0"]
        )
        message = f"Step {n}\n\nFor a reason."
        script += [
            "commit refs/heads/main",
            f"mark :{n}",
            f"committer dev <dev@example.invalid> {1_700_000_000 + n} +0000",
        ]
        script += [
            f"data {len(message)}",
            message,
            *map(" ".join, zip(("from", "merge"), parents, strict=False)),
        ]
        for name, text in state.items():
            script += [f"M 100644 inline {name}", f"data {len(text)}", text]
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=repo.path, input="\n".join(script), text=True, check=True
    )
    repo.git("reset", "-q", "--hard")
    repo.write(TEST)
    return repo


@pytest.mark.parametrize(
    ("file", "guilty"),
    [
        ("shop.py", 118),
        ("rates.json", 27),
        *(pytest.param("shop.py", n, marks=pytest.mark.matrix) for n in (3, 48, 71, 98, 150, 175, 199)),
    ],
)
def test_the_guilty_commit_among_200_is_found_in_20_runs(project, file, guilty):
    repo, steps = history(project, file, guilty), []
    before = repo.snapshot()
    found = locate(repo.path, bisect=True, on_progress=steps.append)
    assert (found.guilty_commit.subject, found.suspects[0].file) == (f"Step {guilty}", file)
    assert sum(step.startswith("Trying") for step in steps) <= 18  # The first run and the trace make 20.
    assert repo.snapshot() == before


def test_the_model_reads_the_commit_and_is_told_to_keep_its_purpose(project, server):
    repo = history(project, "rates.json", 2, size=3)
    server.script(*[analysis(), change("rates.json", '{"unit": 20}', '{"unit": 2}'), conclusion()] * 2)
    done = repo.run("fix", "--bisect", "--since", "HEAD~2", "--json")
    assert done.json["guilty_commit"] == done.session["guiltyCommit"]
    assert done.json["guilty_commit"]["sha"] == repo.git("rev-parse", "HEAD~1").strip()
    batch = triage.triage(repo.path, bisect=True, fix=True)
    assert (batch.outcome, batch.groups[0].guilty_commit.subject) == ("resolved", "Step 2")
    for request in server.requests[::3]:
        assert all(text in text_of(request) for text in ("For a reason.", "purpose", '+{"unit": 20}'))


def test_a_search_that_cannot_name_a_commit_says_why(project, tmp_path):
    def why(path):
        found = locate(path, bisect=True)
        assert found.guilty_commit is None
        return found.summary

    repo = history(project, "shop.py", 2, size=4, broken=[(2, 2)])
    assert "one of 2 commits" in why(repo.path)
    repo.commit()
    repo.git("clone", "-q", "--depth=2", repo.path.as_uri(), str(tmp_path / "shallow"))
    assert "shallow" in why(tmp_path / "shallow")
    assert "never passed" in why(project(FILES | TEST | FAULTS, "born").path)
    dirty = project(FILES | TEST, "dirty")
    dirty.write(FAULTS)
    assert "uncommitted" in why(dirty.path)
    with pytest.raises(api.UsageError, match="not a commit"):
        locate(dirty.path, bisect=True, since="nonesuch")


@pytest.mark.real_runner
def test_a_fault_that_came_back_is_blamed_on_its_return(project):
    repo = project(FILES | TEST | FAULTS)
    for files, subject in [(FILES, "Mend"), ({}, "Idle"), (FAULTS, "Again"), ({}, "Later")]:
        repo.write(files)
        repo.commit(subject)
    assert locate(repo.path, bisect=True).guilty_commit.subject == "Again"
