import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import psutil
import pytest
from pydantic import BaseModel

from debugloop.agent.errors import CancelledError, ModelUnavailableError
from debugloop.agent.llm.client import ContextOverflowError
from debugloop.agent.llm.embedded import stop_servers
from debugloop.agent.llm.weights import model_file

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
ASK = [{"role": "user", "content": "What is the capital of France?"}]


class Verdict(BaseModel):
    answer: Literal["yes", "no"]


def engines(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if child.is_running() and "engine.py" in " ".join(child.cmdline())]


@pytest.fixture(autouse=True)
def stopped_afterwards():
    yield
    stop_servers()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for the hub: {name: bytes} are the files of every repository. `asked` lists the downloads."""

    class Files(dict):
        asked = ()

    def download(repo, name, tqdm_class):
        files.asked += (name,)
        if name not in files:
            raise RuntimeError("404 Not Found")
        (tmp_path / name).write_bytes(files[name])
        return str(tmp_path / name)

    files = Files()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.HfApi.list_repo_files", lambda *_: list(files))
    return files


def test_the_real_model_answers_through_the_ordinary_client(connect, capfd):
    model_file(TINY, lambda: None)
    capfd.readouterr()
    client, other = (connect(model=f"local:{TINY}", context_window=512, max_cost=0) for _ in range(2))
    assert (client.embedded, engines()) == (True, [])

    assert "Paris" in client.text("change", ASK, max_tokens=12).text
    assert other.structured("analyze", ASK, Verdict, max_tokens=40).answer in ("yes", "no")
    with pytest.raises(ContextOverflowError):
        client.text("change", [{"role": "user", "content": "word " * 600}])

    [engine] = engines()
    assert other.usage.cached_tokens > 0
    assert (client.usage.cost_usd, client.notices, other.adaptations) == (0, [], [])
    assert capfd.readouterr() == ("", "")

    engine.kill()
    engine.wait()
    assert client.text("change", ASK, max_tokens=2).cut_off


def test_the_server_ends_with_a_killed_parent(tmp_path):
    code = f"""
from debugloop.agent.llm.embedded import embedded_endpoint
print(embedded_endpoint({str(model_file(TINY, lambda: None))!r}, 256, lambda: None), flush=True)
input()
"""
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit('the project must not shadow our imports')")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", "-c", code], cwd=tmp_path, **pipes) as parent:
        assert parent.stdout.readline().startswith(b"http://127.0.0.1:")
        [engine] = engines(parent.pid)
        parent.kill()
    assert ended(engine)


def ended(process):
    for _ in range(300):
        if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
            return True
        threading.Event().wait(0.1)
    return False


@pytest.mark.parametrize(
    ("source", "words"),
    [("notes.gguf", "cannot load .*notes.gguf"), ("models/absent.gguf", "neither"), ("../../etc", "neither")],
)
def test_what_is_no_model_is_named(connect, tmp_path, monkeypatch, source, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.gguf").write_text("not a model")
    with pytest.raises(ModelUnavailableError, match=words):
        connect(model=f"local:{source}").text("change", ASK)
    assert engines() == []


@pytest.mark.parametrize(
    ("source", "name"),
    [("maker/tiny-GGUF", "tiny-Q4_K_M.gguf"), ("maker/tiny/tiny-F16.gguf", "tiny-F16.gguf")],
)
def test_a_gguf_from_the_hub_is_announced_and_fetched_once(hub, capsys, source, name):
    hub |= {name: name.encode() for name in ("README.md", "tiny-F16.gguf", "tiny-Q4_K_M.gguf")}
    with ThreadPoolExecutor(3) as pool:
        [file] = set(pool.map(lambda _: model_file(source, lambda: None), range(3)))
    assert (file.read_text(), hub.asked) == (name, (name,))
    assert capsys.readouterr().err.count("Fetching maker/tiny") == 1


@pytest.mark.parametrize(
    ("config", "words"), [(None, "404"), ({"model_type": "qwen2"}, "name a GGUF"), ([], "make")]
)
def test_a_failed_fetch_leaves_nothing_behind(hub, tmp_path, config, words):
    hub |= {} if config is None else {"config.json": json.dumps(config).encode()}
    with pytest.raises(ModelUnavailableError, match=words):
        model_file("maker/tiny", lambda: None)
    assert {file.suffix for file in (tmp_path / "cache/debugloop/models").iterdir()} <= {".lock"}


def test_a_stalled_download_can_be_cancelled(hub, connect, monkeypatch):
    cancel, over = threading.Event(), threading.Event()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: (cancel.set(), over.wait()))
    with pytest.raises(CancelledError):
        connect(model="local:maker/tiny", cancel=cancel).text("change", ASK)
    over.set()
