"""A chat-completions server on loopback that answers from a script."""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def analysis(theory="The guard is missing.", **fields):
    """A reply for `analyze`."""
    defaults = {"evidence": "The traceback ends there.", "theory": theory, "title": theory[:60]}
    defaults |= {"related_to_change": True, "still_valid": True, "confidence": 0.7}
    return json.dumps(defaults | {"requests": [], "handover": ""} | fields)


def change(file, old, new, note="Mend the line."):
    """A reply for `minimal_change`."""
    return f"{note}\n\n{file}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def conclusion(**fields):
    """A reply for `conclude`."""
    defaults = {"category": "Logic Error", "explanation": "A case was not handled.", "risk": "Low."}
    defaults |= {"short_term": ["Test the edge cases."], "long_term": [], "monitoring": []}
    return json.dumps(defaults | fields)


def text_of(request):
    return "\n".join(map(content_of, request["messages"]))


def content_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def purpose_of(request):
    """analyze, change, consult, conclude or explain."""
    return request["headers"].get("x-debugloop-purpose")


@dataclass
class Raw:
    """An HTTP reply as given. A `body` of None drops the connection."""

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Events:
    """A streamed reply. Each is an event's data, bytes to send as they are, or a function to call then."""

    events: Iterable


@dataclass
class CutOff:
    text: str


class ScriptedServer(ThreadingHTTPServer):
    """Answers with `script(...)` in order, and then with `answer(request)`.

    A reply is text, a `CutOff`, a `Raw`, `Events`, or a function from the request to one of these.
    The first two are streamed if the request asks for that.
    """

    def __init__(self, answer=None, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.delay = answer, delay
        self.replies, self.requests = [], []
        self.lock = threading.Lock()

    def script(self, *replies):
        self.replies.extend(replies)

    @property
    def purposes(self):
        return [purpose_of(request) for request in self.requests]

    def handle_error(self, request, client_address):
        """A client that was killed mid-call is part of many tests."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def completion(request, reply):
    text = reply.text if isinstance(reply, CutOff) else reply
    size = len(text_of(request)) + len(json.dumps(request.get("response_format") or ""))
    usage = {"prompt_tokens": size // 4, "completion_tokens": len(text) // 4}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    choice["finish_reason"] = "length" if isinstance(reply, CutOff) else "stop"
    head = {"id": "scripted", "object": "chat.completion", "created": 0, "model": request["model"]}
    return head | {"choices": [choice], "usage": usage | {"total_tokens": sum(usage.values())}}


def chunks(request, whole):
    """A chat completion as the events of its stream."""
    head = {"id": whole["id"], "object": "chat.completion.chunk", "model": whole["model"]}
    [choice] = whole["choices"]
    deltas = [{"role": "assistant"}, *({"content": part} for part in halves(choice["message"]["content"]))]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": whole["usage"]}
    yield b"data: [DONE]\n\n"


def halves(text):
    return [] if text is None else [text[: len(text) // 2], text[len(text) // 2 :]]


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request["headers"] = {name.lower(): value for name, value in self.headers.items()}
        request["path"] = self.path
        with self.server.lock:
            self.server.requests.append(request)
            reply = self.server.replies.pop(0) if self.server.replies else self.server.answer
        if callable(reply):
            reply = reply(request)
        if reply is None:
            reply = Raw(401, {"error": {"message": "the script has no more replies"}})
        if isinstance(reply, str | CutOff):
            whole = completion(request, reply)
            reply = Events(chunks(request, whole)) if request.get("stream") else Raw(body=whole)
        time.sleep(self.server.delay)
        if isinstance(reply, Events):
            self._stream(reply.events)
        else:
            self._send(reply)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            if callable(event):
                event()
            elif isinstance(event, bytes):
                self.wfile.write(event)
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _send(self, reply):
        time.sleep(reply.delay)
        if reply.body is None:
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
