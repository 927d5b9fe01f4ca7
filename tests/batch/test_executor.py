import os
import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from projects import PLAIN_PYTHON
from scripted import Raw, completion, purpose_of

from debugloop.agent.batch.executor import Executor
from debugloop.agent.batch.job import Job
from debugloop.agent.errors import UsageError
from debugloop.agent.host.settings import load_settings
from debugloop.graphs.jobs import drive

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def job(tmp_path):
    def build(name="one", settings=None, **fields):
        return Job(id=name, settings=load_settings(tmp_path, **settings or {}), **fields)

    return build


def run_all(executor, jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(executor.run, jobs))


def test_placeholders_are_quoted_and_the_shells_own_syntax_is_kept(job):
    command = job(setup="true", check_dir="/a {dest}").command(
        "{python} {suite} {dest} ${dest} {x,y}", Path("it's")
    )
    assert shlex.split(command) == [sys.executable, "/a {dest}", "it's", "${dest}", "{x,y}"]


def test_jobs_share_one_build_and_run_side_by_side(tmp_path, server, project, shop, fixer, job):
    suite = project(shop, "it's a suite").path
    both_ask = threading.Barrier(2, timeout=120)

    def answer(request):
        if purpose_of(request) == "analyze":
            both_ask.wait()
        return fixer(request)

    server.answer = answer
    setup = "echo {dest} >> builds.txt && git clone -q {suite} {dest}"
    seen = set()
    with Executor(drive, tmp_path / "out", jobs=2, on_progress=lambda name, _: seen.add(name)) as executor:
        results = run_all(executor, [job(name, setup=setup, check_dir=suite) for name in "ab"])

    assert [(each.outcome, each.error, each.usage.calls) for each in results] == [("resolved", "", 3)] * 2
    assert [(each.session / "fix.patch").exists() for each in results] == [True, True]
    assert seen == {"a", "b"}
    [dest] = (suite / "builds.txt").read_text().splitlines()
    assert not Path(dest).exists()


@pytest.mark.real_runner
def test_a_finished_session_is_not_redone_and_its_check_imports_the_patched_copy(
    tmp_path, server, project, shop, fixer, job
):
    repo = project(
        {"src/shop.py": shop["shop.py"], "test_shop.py": shop["test_shop.py"], ".gitignore": ".venv"}
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    [site] = repo.path.glob(".venv/lib/*/site-packages")
    [with_pytest] = Path(PLAIN_PYTHON).parents[1].glob("lib/*/site-packages")
    (site / "shop.pth").write_text(f"{repo.path / 'src'}\n{with_pytest}\n")
    suite = project(
        {
            "hidden.py": "from shop import total\nassert total([]) == 0\n",
            "test_quits.py": "import os\ndef test_quits():\n    os._exit(0)\n",
        },
        "the suite",
    )
    server.answer = lambda request: fixer(request).replace("shop.py", "src/shop.py")
    before = repo.snapshot()
    checks = {
        ".venv/bin/python {suite}/hidden.py": True,
        "python -I {suite}/hidden.py && cmp src/shop.py {dest}/src/shop.py": True,
        "python -c 'from shop import total; assert total([]) == 1'": False,
        "cp {suite}/test_quits.py . && python -m pytest test_quits.py": False,
        "": None,
    }
    with Executor(drive, tmp_path / "out") as executor:
        results = {
            check: executor.run(job(repo=repo.path, check=check, check_dir=suite.path)) for check in checks
        }

    assert {check: result.check_passed for check, result in results.items()} == checks
    assert len(server.requests) == 3
    assert repo.snapshot() == before


def test_the_total_budget_stops_a_batch_that_a_later_one_resumes(tmp_path, server, project, shop, fixer, job):
    dollar = {"usage": {"prompt_tokens": 1_000_000}}
    server.answer = lambda request: Raw(body=completion(request, fixer(request)) | dollar)
    repo = project(shop).path
    first, second = (
        job(name, {"input_price": 1, "output_price": 0, "max_cost": 10}, repo=repo) for name in "ab"
    )

    with Executor(drive, tmp_path / "out", max_cost=0.5) as executor:
        stopped, unstarted = executor.run(first), executor.run(second)
    assert (stopped.outcome, stopped.usage.cost_usd, executor.exhausted) == ("budget_exhausted", 1, True)
    assert (unstarted.outcome, unstarted.session) == ("budget_exhausted", None)

    with Executor(drive, tmp_path / "out", max_cost=0.5) as executor:
        assert executor.run(first).outcome == "resolved"
    assert server.purposes == ["analyze", "change", "conclude"]


@pytest.mark.parametrize(("total", "own"), [(5, {}), (None, {"max_cost": 2})])
def test_a_given_cap_stops_the_batch_until_the_price_is_known(
    tmp_path, server, project, shop, fixer, job, total, own
):
    server.answer, repo = fixer, project(shop).path
    for _ in range(2):
        with Executor(drive, tmp_path / "out", max_cost=total) as executor:
            stopped, unstarted = (executor.run(job(name, own, repo=repo)) for name in "ab")
        assert (stopped.outcome, unstarted.session, executor.exhausted) == ("budget_exhausted", None, True)
        assert len(server.requests) == 1
    with Executor(drive, tmp_path / "out", max_cost=total) as executor:
        priced = job("a", own | {"input_price": 1, "output_price": 1}, repo=repo)
        assert executor.run(priced).outcome == "resolved"


def test_a_sessions_own_cap_and_a_dead_provider_are_told_apart(tmp_path, server, project, shop, fixer, job):
    repo = project(shop).path
    server.script(fixer, Raw(402, {}))
    free = {"input_price": 0, "output_price": 0}
    with Executor(drive, tmp_path / "out", max_cost=5) as executor:
        capped = executor.run(job(settings=free | {"max_calls": 1}, repo=repo))
        refused = executor.run(job(settings=free, repo=repo))
    assert (capped.error, capped.outcome, executor.exhausted) == ("", "budget_exhausted", False)
    assert refused.outcome == "model_unavailable"
    assert "credit" in refused.error


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"setup": 'echo "key=$OPENAI_API_KEY."; exit 3'}, "exited with 3: key=."),
        ({"setup": "true"}, "made no folder"),
        ({"repo": "/nonexistent/shop"}, "not a folder"),
        ({"name": "../escape", "setup": "true"}, "no session id"),
    ],
)
def test_trouble_with_the_set_up_is_a_result(tmp_path, job, monkeypatch, fields, words):
    monkeypatch.setenv("OPENAI_API_KEY", "key-4711")
    with Executor(drive, tmp_path / "out") as executor:
        result = executor.run(job(**fields))
    assert (result.outcome, result.session) == (None, None)
    assert words in result.error


def test_ctrl_c_stops_running_and_waiting_jobs(tmp_path, server, project, shop, job):
    asked, over = threading.Event(), threading.Event()
    server.answer = lambda _: asked.set() or Raw(delay=over.wait())
    repo = project(shop).path
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with (
            Executor(drive, tmp_path / "out") as executor,
            pytest.raises(KeyboardInterrupt),
            ThreadPoolExecutor() as pool,
        ):
            futures = [pool.submit(executor.run, job(name, repo=repo)) for name in "ab"]
            assert asked.wait(120)
            os.kill(os.getpid(), signal.SIGINT)
            over.wait(30)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        over.set()
        signal.signal(signal.SIGINT, previous)
    assert [future.result().outcome for future in futures] == ["interrupted"] * 2
    assert len(server.requests) == len(list((tmp_path / "out").iterdir())) == 1


def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "debugloop.agent.batch.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"\[cluster\]"):
        Executor(drive, tmp_path, scheduler="tcp://127.0.0.1:9")
