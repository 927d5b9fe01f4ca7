import gzip
import json
import os
import socket
import socketserver
import threading
import time
from contextlib import suppress
from email.utils import formatdate

import pytest
from scripted import Events, Raw, ScriptedServer, completion

from debugloop.agent.errors import BudgetExhaustedError, CancelledError, ModelUnavailableError
from debugloop.agent.llm.calls import read_calls

ASK = [{"role": "user", "content": "Why?"}]


def error(status, message="No.", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def said(text, reason=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": reason}]}


@pytest.fixture(
    params=[b"", b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"]
)
def endless(request, monkeypatch):
    """A server that never finishes: it is silent, or trickles its headers or its body."""
    listener = socket.create_server(("127.0.0.1", 0))
    asked, hung_up = threading.Event(), threading.Event()

    def answer(connection):
        with connection, suppress(OSError):
            connection.recv(65536)
            asked.set()
            connection.sendall(request.param)
            while request.param:
                connection.sendall(b"x")
                time.sleep(0.02)
            while connection.recv(65536):
                pass
        hung_up.set()

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
    with listener:
        yield asked, hung_up
        # Closing does not wake the thread, which could then accept on the next socket with this number.
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("opening", [None, [], [said("Ha")]], ids=["no headers", "no event", "some text"])
def test_silence_meets_the_request_timeout_and_is_charged(server, connect, waits, opening):
    over = threading.Event()
    server.answer = (lambda _: over.wait() and None) if opening is None else Events([*opening, over.wait])
    client = connect(request_timeout=0.1, input_price=1, output_price=1)
    with pytest.raises(ModelUnavailableError, match=r"nothing came for 0\.1 s.*request_timeout"):
        client.text("change", ASK)
    over.set()
    assert client.usage.calls == 2
    assert all(call.cost_usd and call.completion_tokens for call in read_calls(client.log))


@pytest.mark.matrix
def test_a_model_that_thinks_for_longer_than_the_timeout_is_asked_once(server, connect):
    thinking = [b": keep-alive\n\n", lambda: time.sleep(0.05)] * 25
    server.script(Events([*thinking, said("ok", "stop")]))
    assert connect(request_timeout=1).text("change", ASK).text == "ok"
    assert len(server.requests) == 1


def test_a_whole_reply_is_used_though_its_bill_never_comes(server, connect):
    server.script(Events([said("four", "stop"), b'data: {"choices": [], "usa\n\n']))
    client = connect()
    assert (client.text("change", ASK).text, client.usage.completion_tokens) == ("four", 1)


def test_a_reply_that_runs_on_is_stopped_at_the_cap_on_cost(server, connect):
    over = threading.Event()
    server.script(Events([said("word" * 5000), over.wait]))
    client = connect(max_cost=0.04, input_price=0, output_price=10)
    with pytest.raises(BudgetExhaustedError, match="--max-cost"):
        client.text("change", ASK)
    over.set()
    assert client.usage.cost_usd == pytest.approx(0.05)


def test_an_endless_reply_meets_the_cap_on_time(endless, connect):
    with pytest.raises(BudgetExhaustedError, match="--max-time"):
        connect(max_time=0.3).text("change", ASK)


def test_cancelling_hangs_up_so_that_the_server_stops_working(endless, connect):
    asked, hung_up = endless
    cancel = threading.Event()
    threading.Thread(target=lambda: asked.wait() and cancel.set(), daemon=True).start()
    client = connect(cancel=cancel)
    with pytest.raises(CancelledError):
        client.text("change", ASK)
    assert hung_up.wait(30)
    assert "cancelled" in read_calls(client.log)[0].error


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, 1),
        ({"retry-after": "-1"}, 1),
        ({"retry-after": "nan"}, 1),
    ],
)
def test_a_rate_limit_is_waited_out_as_told_whatever_its_words(server, connect, waits, headers, wait):
    server.script(
        error(429, "You exceeded your quota; add credit", headers, code="rate_limit_exceeded"), "ok"
    )
    client = connect()
    assert client.text("change", ASK).text == "ok"
    assert (waits, client.usage.calls) == ([wait], 1)
    assert [bool(call.error) for call in read_calls(client.log)] == [True, False]


def test_a_date_to_wait_for(server, connect, waits):
    server.script(error(429, headers={"retry-after": formatdate(time.time() + 200, usegmt=True)}), "ok")
    connect().text("change", ASK)
    assert 100 < waits[0] <= 200


def test_a_wait_does_not_outlast_the_cap_on_time(server, connect):
    server.script(error(429, headers={"retry-after": "290"}))
    with pytest.raises(BudgetExhaustedError):
        connect(max_time=0.5).text("change", ASK)


@pytest.mark.parametrize(
    ("reply", "attempts", "words"),
    [
        (error(429, "Slow down.", type="insufficient_quota"), 1, "credit"),
        (error(429, "Slow down.", code="project_spend_limit_exceeded"), 1, "credit"),
        (error(402), 1, "credit"),
        (error(200, code=402), 1, "credit"),
        (error(429, headers={"retry-after": "86400"}), 1, "86400 s"),
        (error(429), 8, "rate"),
        (error(401), 1, "set OPENAI_API_KEY"),
        (Raw(403, b"\x1b[2J" + b"<html>\n" * 9999), 1, "OPENAI_API_KEY"),
        (error(404, "model 'scripted' not found"), 1, "--model"),
        (error(503), 5, "HTTP 503"),
        (error(503, headers={"x-should-retry": "false"}), 1, "HTTP 503"),
        (error(400, headers={"x-should-retry": "true"}), 5, "HTTP 400"),
        (Events([said("Half")]), 4, "no whole reply"),
        (Events([b"data: <html>\n\n"]), 3, "breaking off"),
        (Events([said("x" * 2**20)] * 5), 1, "limit of 4 MB"),
        (Raw(body=None), 5, "keeps failing"),
        (Raw(body=b"<html>Sign in</html>"), 5, "base URL"),
        (Raw(body=b"[" * 100_000), 5, "not of the chat completions API"),
        (Raw(body=b"\xff\xfe", headers={"Content-Encoding": "gzip"}), 5, "keeps failing"),
        (Raw(body=b" " * 5 * 2**20), 1, "limit of 4 MB"),
        (Raw(500, gzip.compress(b" " * 5 * 2**20), {"Content-Encoding": "gzip"}), 1, "limit of 4 MB"),
    ],
)
def test_a_lasting_failure_ends_in_one_short_line(server, connect, waits, reply, attempts, words):
    server.answer = reply
    with pytest.raises(ModelUnavailableError, match=words) as caught:
        connect().text("change", ASK)
    assert len(server.requests) == attempts
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 800


def test_transient_failures_are_retried(server, connect, waits):
    def zipped(request):
        return Raw(
            body=gzip.compress(json.dumps(completion(request, "ok")).encode()),
            headers={"Content-Encoding": "gzip"},
        )

    server.script(Raw(body=None), error(502), Raw(body=b'{"choices": [{"mess'), error(408), zipped)
    assert connect().text("change", ASK).text == "ok"
    assert waits == sorted(set(waits))


def test_nothing_listens(connect, waits):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ModelUnavailableError, match=f"^http://{url} cannot be reached"):
            connect(base_url=f"http://me:pw@{url}").text("change", ASK)
    assert len(waits) == 1


def test_code_is_sent_to_the_chosen_endpoint_only(server, connect, monkeypatch):
    with ScriptedServer("ok") as other:
        monkeypatch.setenv("HTTP_PROXY", other.url.removesuffix("/v1"))
        server.script(Raw(307, b"", {"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(ModelUnavailableError, match="HTTP 307"):
            connect().text("change", ASK)
        assert other.requests == []


@pytest.fixture
def proxied(monkeypatch, connect):
    """Call it with a proxy's URL. The endpoint is HTTPS, since plain HTTP to loopback bypasses proxies."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)

    def ask(proxy):
        monkeypatch.setenv("ALL_PROXY", proxy)
        connect(base_url="https://127.0.0.1:9/v1").text("change", ASK)

    return ask


@pytest.mark.parametrize("answer", [b"\x05\xff", b"nonsense"])
def test_a_socks_proxy_is_used_and_its_faults_are_named(proxied, waits, answer):
    greetings = []

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            greetings.append(self.request.recv(99))
            self.request.sendall(answer)

    with socketserver.TCPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(ModelUnavailableError):
            proxied(f"socks5://127.0.0.1:{proxy.server_address[1]}")
        proxy.shutdown()
    assert greetings[0].startswith(b"\x05")


@pytest.mark.parametrize("proxy", ["socks4://127.0.0.1:9", "socks://127.0.0.1:9", "http://127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named(proxied, proxy):
    with pytest.raises(ModelUnavailableError, match="_PROXY"):
        proxied(proxy)
