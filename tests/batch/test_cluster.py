import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from eval_examples import answer, make_suite_of_unrelated, proposing
from scripted import Raw, analysis, change, completion, purpose_of, text_of
from shop import answering

from debugloop.agent.batch import worker
from debugloop.agent.batch.executor import Executor
from debugloop.agent.batch.job import Job, JobResult
from debugloop.agent.errors import UsageError
from debugloop.agent.host.settings import load_settings
from debugloop.agent.session.store import SessionFolder
from debugloop.graphs import api
from debugloop.graphs.improve import improve
from debugloop.graphs.jobs import drive

WORKERS_KEY = "key-of-the-workers"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# The first run of the tests anywhere hangs, with a child, and says which processes those are.
HANGS_ONCE = """
import os, subprocess, time
try:
    os.mkdir({folder!r})
except FileExistsError:
    pass
else:
    child = subprocess.Popen(["sleep", "600"])
    open(os.path.join({folder!r}, f"{{os.getpid()}} {{child.pid}}"), "w").close()
    time.sleep(600)
"""


def eventually(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Dask:
    """A real scheduler and its workers, each with a temporary folder of its own."""

    def __init__(self, home):
        self.home, self.processes = home, []
        file = home / "scheduler.json"
        self.start("dask_scheduler", "--port", "0", "--scheduler-file", file)
        self.address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]

    def start(self, module, *arguments):
        folder = self.home / f"machine-{len(self.processes)}"
        folder.mkdir()
        command = [sys.executable, "-m", f"distributed.cli.{module}", *LOOPBACK, *arguments]
        variables = {"TMPDIR": str(folder), "OPENAI_API_KEY": WORKERS_KEY, "XDG_CONFIG_HOME": str(folder)}
        variables |= {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
        with (folder / "log").open("w") as log:
            self.processes.append(
                subprocess.Popen(command, cwd=folder, env=os.environ | variables, stderr=log)
            )
        return folder

    def have_workers(self, count):
        running = sum(process.poll() is None for process in self.processes[1:])
        options = self.address, "--no-nanny", "--nthreads", "1"
        for folder in [self.start("dask_worker", *options) for _ in range(count - running)]:
            eventually(lambda folder=folder: "Registered to" in (folder / "log").read_text())

    def leftovers(self):
        live = [number for number, process in enumerate(self.processes) if process.poll() is None]
        return [path for number in live for path in self.home.glob(f"machine-{number}/debugloop-*")]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    dask = Dask(tmp_path_factory.mktemp("cluster"))
    yield dask
    for process in dask.processes:
        process.kill()
        process.wait()


def test_every_result_comes_once_although_a_worker_is_killed(cluster, tmp_path, server, project, shop, fixer):
    cluster.have_workers(2)
    server.answer, hang, builds = fixer, tmp_path / "hang", tmp_path / "builds.txt"
    repo = project(shop | {"conftest.py": HANGS_ONCE.format(folder=str(hang))}, "client/repo")
    repo.write({"../suite/hidden.py": "from shop import total\nassert total([]) == 0\n"})
    repo.write({"../prompts/system.md": "These words travelled."})
    client = tmp_path / "client"
    common = {
        "repo": repo.path,
        "worker_setup": f"pwd >> {builds}",
        "settings": load_settings(tmp_path, prompts=str(client / "prompts"), sandbox=False),
        "check": "python - < {suite}/hidden.py",
        "check_dir": client / "suite",
    }
    seen = set()

    with (
        ThreadPoolExecutor(3) as pool,
        Executor(
            drive,
            tmp_path / "out",
            jobs=3,
            scheduler=cluster.address,
            on_progress=lambda job, _: seen.add(job),
        ) as executor,
    ):
        futures = [pool.submit(executor.run, Job(id=name, **common)) for name in "abc"]
        [pids] = eventually(lambda: list(hang.glob("*")))
        hanging = [psutil.Process(int(pid)) for pid in pids.name.split()]
        ancestors = {parent.pid for parent in hanging[0].parents()}
        [victim] = [process for process in cluster.processes if process.pid in ancestors]
        eventually(lambda: server.requests)
        # From here on, a worker that reached for the client's files would fail.
        shutil.move(client, tmp_path / "elsewhere")
        victim.kill()
        victim.wait()
        results = [future.result(300) for future in futures]

    summary = [(each.id, each.outcome, each.error, each.check_passed) for each in results]
    assert summary == [(name, "resolved", "", True) for name in "abc"]
    assert sorted(server.purposes) == ["analyze"] * 3 + ["change"] * 3 + ["conclude"] * 3
    assert seen == {folder.name for folder in (tmp_path / "out").iterdir()} == set("abc")
    for result in results:
        folder = SessionFolder(result.session)
        assert folder.load().loop.repo == str(repo.path)
        assert "+    return sum(prices)\n" in folder.fix_patch.read_text()
    assert {request["headers"]["authorization"] for request in server.requests} == {f"Bearer {WORKERS_KEY}"}
    assert all("These words travelled." in text_of(request) for request in server.requests)
    machines = sorted(
        Path(line).relative_to(cluster.home).parts[0] for line in builds.read_text().splitlines()
    )
    assert len(machines) == len(set(machines)) == 2
    eventually(lambda: not any(map(is_alive, hanging)))
    eventually(lambda: not cluster.leftovers())


@pytest.mark.matrix
def test_triage_and_eval_hand_their_sessions_to_the_scheduler(cluster, server, project, shop, fixer):
    cluster.have_workers(1)
    server.answer = fixer
    repo = project(shop | {"suite.toml": '[[case]]\nid = "shop"\nrepo = "."'})
    flags = ["--scheduler", cluster.address, "--json"]
    assert repo.run("eval", "suite.toml", *flags).json["variants"][0]["fixed"] == 1
    repo.write({"fee.py": "def fee():\n    return 0\n"})
    repo.write({"test_fee.py": "import fee\ndef test_fee():\n    assert fee.fee() == 1\n"})
    mend_fee = answering({"test_fee": change("fee.py", "    return 0", "    return 1")})
    server.answer = lambda request: (fixer if "test_total" in text_of(request) else mend_fee)(request)
    batch = repo.run("triage", "--fix", "--apply", *flags).json
    assert (batch["applied"], batch["groups"][1]["builds_on"]) == (["fee.py", "shop.py"], ["g1"])
    later = repo.path / ".debugloop/sessions" / batch["groups"][1]["session_id"] / "fix.patch"
    assert later.read_text().count("diff --git") == 2
    assert {request["headers"]["authorization"] for request in server.requests} == {f"Bearer {WORKERS_KEY}"}


def test_a_session_moves_between_the_cluster_and_this_machine(
    cluster, tmp_path, server, project, shop, fixer
):
    cluster.have_workers(1)
    asked, over, out = threading.Event(), threading.Event(), tmp_path / "out"
    repo = project({f"services/shop/{name}": text for name, text in shop.items()}).path / "services/shop"
    job = Job(
        id="one", repo=repo, settings=load_settings(tmp_path, input_price=1, output_price=0, max_cost=10)
    )

    def dear(request):
        return Raw(body=completion(request, fixer(request)) | {"usage": {"prompt_tokens": 1_000_000}})

    server.script(dear)
    server.answer = lambda _: asked.set() or Raw(delay=over.wait())
    with ThreadPoolExecutor() as pool, Executor(drive, out, scheduler=cluster.address) as executor:
        future = pool.submit(executor.run, job)
        assert asked.wait(180)
    over.set()
    assert (future.result().outcome, future.result().usage.calls) == ("interrupted", 2)

    # The refused edit costs a dollar; the pause lets the client's ban arrive before the next call's end.
    refused = Raw(
        body=completion({"model": "m", "messages": []}, "No edit.") | {"usage": {"prompt_tokens": 10**6}}
    )
    server.script(refused)
    server.answer = lambda request: eventually(lambda: executor.exhausted) and Raw(body=refused.body, delay=3)
    with Executor(drive, out, scheduler=cluster.address, max_cost=0.5) as executor:
        assert executor.run(job).outcome == "budget_exhausted"

    server.answer = fixer
    assert api.resume(repo, "one", sessions=out).outcome == "resolved"
    assert [purpose_of(request) for request in server.requests].count("analyze") == 1


def test_a_set_up_command_builds_the_case_on_the_worker(cluster, tmp_path, project):
    cluster.have_workers(1)
    suite = project({"build.sh": 'echo "cannot build in $PWD"; exit 3'}, "suite").path
    job = Job(id="one", setup="sh build.sh {dest}", check_dir=suite, settings=load_settings(tmp_path))
    with Executor(drive, tmp_path / "out", scheduler=cluster.address) as executor:
        result = executor.run(job)
    assert f"exited with 3: cannot build in {cluster.home}" in result.error
    assert (result.outcome, result.session, list(tmp_path.glob("out/*"))) == (None, None, [])


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:{port}", "http://127.0.0.1:{port}", "tcp://127.0.0.1:port"]
)
def test_a_scheduler_that_is_not_there(tmp_path, monkeypatch, address):
    monkeypatch.setattr("debugloop.agent.batch.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="cannot reach a Dask scheduler"):
            Executor(drive, tmp_path, scheduler=address.format(port=unused.getsockname()[1]))


def test_a_worker_gives_up_the_jobs_of_a_silent_client(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "SILENCE_SECONDS", 0.3)
    job = Job(id="one", setup="sleep 600", settings=load_settings(tmp_path))
    result, session = worker.work(drive, "a client that died", job.model_dump_json(), None, {})
    assert (JobResult.model_validate_json(result).outcome, session) == ("interrupted", None)


@pytest.mark.matrix
def test_an_improvement_runs_its_sessions_on_the_workers(cluster, tmp_path, server):
    def reply(request):
        if purpose_of(request) == "improve":
            return proposing("Try harder.")
        return answer(request) if "Try harder." in text_of(request) else analysis(handover="No.")

    cluster.have_workers(2)
    make_suite_of_unrelated(tmp_path)
    server.answer, settings = reply, load_settings(tmp_path, base_url=server.url, sandbox=False)
    where = {"out": tmp_path / "out", "repo": tmp_path, "scheduler": cluster.address}
    assert improve(tmp_path, candidates=1, settings=settings, **where).verdict == "b_better"
    from_workers = [
        each for each in server.requests if WORKERS_KEY in each["headers"].get("authorization", "")
    ]
    assert len(from_workers) == len(server.requests) - 1
