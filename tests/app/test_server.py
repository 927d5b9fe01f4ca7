import signal
import subprocess
from types import SimpleNamespace
from urllib.request import urlopen

import pytest
from projects import DEBUGLOOP
from sample_sessions import WHEN, finished
from starlette.testclient import TestClient

from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation.summary import Evaluation, Result
from debugloop.agent.triage.batch import Batch, Group, triage_folder
from debugloop.app.dashboard import overview
from debugloop.app.dashboard.server import application, listen
from debugloop.graphs.sessions import create_session, update_session


@pytest.fixture
def client(tmp_path):
    client = TestClient(application(tmp_path, "right"), base_url="http://localhost:7343")
    client.get("/?token=right")
    return client


@pytest.mark.parametrize("given", [None, "", "wrong", "righ", "%C3%A9%FF"])
def test_every_route_needs_the_token(tmp_path, given):
    create_session("s", {"dashboard.title": "Logout fails"}, repo=tmp_path)
    served = application(tmp_path, "right")
    stranger = TestClient(served, base_url="http://localhost:7343")
    query, cookie = ("", {}) if given is None else (f"?token={given}", {"Cookie": f"debugloop-7343={given}"})
    for path in [route.path.format(session="s", batch="b") for route in served.routes] + [
        "/x",
        "/sessions/s/",
    ]:
        response = stranger.get(path + query, headers=cookie)
        assert (response.status_code, response.history, dict(response.cookies)) == (403, [], {})
        assert "Logout" not in response.text


@pytest.mark.parametrize("host", ["example.invalid", "localhost.example.invalid", "127.0.0.1.invalid:80", ""])
def test_a_foreign_host_header_is_refused(client, tmp_path, host):
    create_session("private", repo=tmp_path)
    for path in ("/", "/sessions/private"):
        response = client.get(path, headers={"Host": host})
        assert response.status_code == 400
        assert "private" not in response.text


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_it_is_read_only(client, tmp_path, method):
    create_session("s", repo=tmp_path)
    assert client.request(method, "/sessions/s").status_code == 405


@pytest.mark.parametrize(
    "path",
    ["/sessions/x", "/sessions/%2E%2E", "/sessions/%00", "/triage/%2E%2E", "/evals/x/sessions/y", "/x"],
)
def test_what_is_not_there_is_a_404_page(client, tmp_path, path):
    response = client.get(path)
    assert (response.status_code, "Nothing here" in response.text) == (404, True)
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert list(tmp_path.iterdir()) == []


def test_a_page_is_sent_again_only_when_it_has_changed(client, tmp_path, monkeypatch):
    monkeypatch.setattr("debugloop.app.dashboard.server.time", SimpleNamespace(time=lambda: 0))
    create_session("s", repo=tmp_path)
    for path in ("/", "/sessions/s"):
        known = {"If-None-Match": client.get(path).headers["ETag"]}
        assert client.get(path, headers=known).status_code == 304
        update_session("s", {"dashboard.title": f"Seen at {path}"}, repo=tmp_path)
        assert f"Seen at {path}" in client.get(path, headers=known).text


def test_a_run_whose_process_died_shows_as_stopped(client, tmp_path):
    folder = finished(tmp_path)
    session = folder.load()
    session.run.outcome, session.run.node, session.dashboard.status = None, "test", "in_progress"
    with folder.held():
        folder.save(session)
        running = client.get(f"/sessions/{folder.id}")
    assert "the loop is running" in running.text
    stopped = client.get(f"/sessions/{folder.id}", headers={"If-None-Match": running.headers["ETag"]})
    assert "killed before it finished" in stopped.text
    assert f"debugloop resume {folder.id}" in stopped.text


def test_corrupt_files_spoil_only_their_own_rows(client, tmp_path):
    create_session("good", {"dashboard.title": "Logout fails"}, repo=tmp_path)
    for name in ("sessions/bad/session.json", "triage/bad/triage.json", "evals/bad/eval.json"):
        file = tmp_path / ".debugloop" / name
        file.parent.mkdir(parents=True)
        file.write_text('{"half":')
        response = client.get(f"/{name.rpartition('/')[0]}")
        assert (response.status_code, f"{name} is not valid JSON" in response.text) == (422, True)
    listing = client.get("/").text
    assert listing.count("is not valid JSON") == 3
    assert "Logout fails" in listing


def test_the_list_can_be_searched_filtered_and_paged(client, tmp_path, monkeypatch):
    monkeypatch.setattr(overview, "PAGE_SIZE", 2)
    for name, status in {"a": "complete", "b": "blocked", "c": "blocked"}.items():
        create_session(name, {"dashboard": {"title": f"Bug {name}x", "status": status}}, repo=tmp_path)

    def listed(**query):
        page = client.get("/", params=query).text
        return "".join(name for name in "abc" if f'href="/sessions/{name}"' in page)

    assert (listed(), listed(page=2), listed(page="-x")) == ("bc", "a", "bc")
    assert (listed(state="complete"), listed(q="BX BUG"), listed(q="bug bx", state="complete")) == (
        "a",
        "b",
        "",
    )


def test_a_triage_links_to_its_sessions(client, tmp_path):
    tests = [f"test_a.py::test_<i>{number}" for number in range(12)]
    group = Group(id="g1", kind="bug", title="KeyError", tests=tests, outcome="resolved", session_id="s")
    Batch(id="t1", outcome="resolved", groups=[group]).save(triage_folder(tmp_path) / "t1" / "triage.json")
    assert '<a href="/triage/t1">12 failing tests in 1 group</a>' in client.get("/").text
    assert "/sessions/s" not in client.get("/triage/t1").text
    create_session("s", repo=tmp_path)
    page = client.get("/triage/t1").text
    assert all(text in page for text in ('href="/sessions/s"', "test_&lt;i&gt;9", "and 2 more"))


def test_an_evaluation_links_to_sessions_that_are_kept_elsewhere(client, tmp_path):
    out = finished(tmp_path / "elsewhere", "attempt").path.parents[1]
    unknown = dict.fromkeys(Evaluation.model_fields["variants"].annotation.__args__[0].model_fields)
    counts = {
        "cases": 1,
        "attempts": 1,
        "fixed": 1,
        "failed_check": 0,
        "errors": 0,
        "cached": 0,
        "fix_rate": 1,
    }
    variant = {"name": "terse", "model": "scripted", "prompts_hash": "", "settings": {}, "pass_at_k": {}}
    Evaluation(
        id="e1",
        created_at=WHEN,
        suite="suite.toml",
        out=out,
        ending="complete",
        cases=["login"],
        repeats=1,
        planned=1,
        cost_usd=None,
        comparisons=[],
        warnings=[],
        variants=[unknown | counts | variant],
        results=[Result(case="login", variant="terse", repeat=1, status="fixed", session="attempt")],
    ).save(out / "eval.json")
    (tmp_path / ".debugloop" / "evals").mkdir(parents=True)
    (tmp_path / ".debugloop" / "evals" / "e1").symlink_to(out)

    assert '<a href="/evals/e1">terse, on 1 case</a>' in client.get("/").text
    assert 'href="/evals/e1/sessions/attempt"' in client.get("/evals/e1").text
    page = client.get("/evals/e1/sessions/attempt").text
    assert "Fixed with this patch" in page
    assert "debugloop apply attempt" not in page


def test_it_listens_on_loopback_and_a_taken_port_is_a_clear_error():
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(UsageError, match=f"cannot listen on port {port}"):
            listen(port)


def test_the_command_prints_its_address_and_stops_quietly(tmp_path):
    command = [DEBUGLOOP, "dashboard", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            with urlopen(process.stdout.readline().decode().strip()) as response:
                assert b"No sessions yet" in response.read()
        finally:
            process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
