"""Sending a request through the openai SDK, and taking in the reply as it is streamed."""

import asyncio
import json
import ssl
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import httpx2
import openai

from ..endpoint import Endpoint
from ..faults import RequestFailedError, failure_from, too_large
from ..provider import REPLY_LIMIT, Completion, Request
from ..waiting import POLL_SECONDS, wait_for
from .reading import at, items, name

T = TypeVar("T")
Headers = dict[str, str | openai.Omit]

CONNECT_SECONDS = 5
LISTING_SECONDS = 3
STREAM_LIMIT = 32 * REPLY_LIMIT
"""Each token comes in an event of some hundred bytes."""


class SdkProvider:
    """A subclass says how its API is asked, and how the answer is read.

    Each request has a client and an event loop of its own, so nothing is left that a fork could break.
    """

    api: str
    """Its name in a message."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    async def send(self, sdk: openai.AsyncOpenAI, request: Request) -> httpx2.Response:
        """The response, with its body still unread."""
        raise NotImplementedError

    def read_body(self, body: object, reply: Completion) -> bool:
        """Takes in an answer that came in one piece. False if it is not of this API."""
        raise NotImplementedError

    def read_event(self, event: object, reply: Completion) -> None:
        raise NotImplementedError

    def key_headers(self) -> dict[str, str]:
        key = self.endpoint.key
        if "api-version=" in self.endpoint.query:
            return {"api-key": key}
        return {"Authorization": f"Bearer {key}"} if key else {}

    def complete(self, request: Request, reply: Completion, check: Callable[[], None]) -> None:
        try:
            _run(self._complete(request, reply), check)
        except RequestFailedError as failure:
            # What follows the end of the text is only the bill, which can be estimated.
            if not (reply.is_whole and failure.kind in ("broken", "stalled")):
                raise

    def models(self, check: Callable[[], None]) -> list[str]:
        body = _run(self._models(), check)
        return [name(at(entry, "id")) for entry in items(at(body, "data"))]

    async def _complete(self, request: Request, reply: Completion) -> None:
        async with self._sdk(request.purpose, request.silence) as sdk:
            with _as_faults(request.silence):
                response = await self.send(sdk, request)
                if not _is_stream(response):
                    if not self.read_body(await _whole_body(response), reply):
                        message = f"its answer is not of the {self.api} API; is the base URL right?"
                        is_stream = response.content.startswith((b"data:", b"event:"))
                        raise RequestFailedError("garbled" if is_stream else "transient", message)
                    reply.is_whole = True
                    return
            with _as_faults(request.silence, has_begun=True):
                # Plain objects, as the SDK's types do not hold for the servers that imitate OpenAI.
                async for event in openai.AsyncStream(cast_to=object, response=response, client=sdk):
                    self.read_event(event, reply)
        if not reply.is_whole:
            raise RequestFailedError("garbled", "the stream ended before the reply did")

    async def _models(self) -> object:
        async with self._sdk("models", LISTING_SECONDS) as sdk:
            with _as_faults(LISTING_SECONDS):
                return await _whole_body(await sdk.get("/models", cast_to=httpx2.Response))

    def _sdk(self, purpose: str, silence: float) -> openai.AsyncOpenAI:
        endpoint = self.endpoint
        is_secure = endpoint.url.startswith("https:")
        try:
            http = openai.DefaultAsyncHttpxClient(
                follow_redirects=False,  # Code goes to the chosen endpoint and nowhere else.
                trust_env=is_secure or not endpoint.is_loopback,
                # Loading the trusted certificates is slow, and plain HTTP needs none.
                verify=is_secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                event_hooks={"response": [_limit_size]},
            )
        except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
            raise RequestFailedError("environment", str(error)) from None
        headers = {"User-Agent": "debugloop", "x-debugloop-purpose": purpose, "Cache-Control": "no-cache"}
        return _Client(
            headers | self.key_headers() | dict(endpoint.headers),
            base_url=endpoint.url,
            default_query=dict(parse_qsl(endpoint.query, keep_blank_values=True)),
            # It applies to each read, so any byte counts as a sign of life: a ping, or a comment.
            timeout=httpx2.Timeout(silence, connect=CONNECT_SECONDS),
            max_retries=0,
            http_client=http,
        )


class _Client(openai.AsyncOpenAI):
    """Sends the given headers only.

    The SDK's own would tell every server about this machine, and give it the key, organization, project
    and custom headers that the environment holds for OpenAI.
    """

    def __init__(self, headers: dict[str, str], **options: Any) -> None:
        super().__init__(api_key="unused", admin_api_key="unused", **options)
        self._given = headers

    @property
    def default_headers(self) -> Headers:
        json_only = {"Accept": "application/json", "Content-Type": "application/json"}
        return {**json_only, "Authorization": openai.omit, **self._given}

    def _validate_headers(self, headers: object, custom_headers: object) -> None:
        """A server of the user's own may need no key."""


def given(**fields: Any) -> dict[str, Any]:
    """Servers refuse a null where they accept silence."""
    return {key: value for key, value in fields.items() if value is not None}


def _run(work: Coroutine[None, None, T], check: Callable[[], None]) -> T:
    """Hangs up when `check` raises, so that the server stops working. Only a task can stop within a read."""
    is_over = threading.Event()

    async def until_over() -> T:
        task = asyncio.create_task(work)
        while not (task.done() or is_over.is_set()):
            await asyncio.wait([task], timeout=POLL_SECONDS)
        task.cancel()
        return await task

    try:
        return wait_for(lambda: asyncio.run(until_over()), check)
    finally:
        is_over.set()


@contextmanager
def _as_faults(silence: float, has_begun: bool = False) -> Iterator[None]:
    try:
        yield
    except RequestFailedError:
        raise
    except openai.APIStatusError as error:
        raise failure_from(error.status_code, _decoded(error.response), error.response.headers) from None
    except Exception as error:  # The layers for TLS and SOCKS let errors of their own through.
        if isinstance(error, openai.APIError) and error.body:
            raise failure_from(200, {"error": error.body}, {}) from None
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            raise RequestFailedError("unreachable", str(cause) or "no connection in time") from None
        if isinstance(cause, httpx2.TimeoutException):
            raise RequestFailedError("stalled", f"nothing came for {silence:g} s") from None
        said = str(cause) or "the connection was dropped"
        raise RequestFailedError("broken" if has_begun else "transient", said) from None


async def _limit_size(response: httpx2.Response) -> None:
    """Neither the SDK nor httpx2 bounds what it reads, and both read through `aiter_bytes`."""
    chunks, limit = response.aiter_bytes, STREAM_LIMIT if _is_stream(response) else REPLY_LIMIT

    async def limited(chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in chunks(chunk_size):
            if (size := size + len(chunk)) > limit:
                raise too_large(limit)
            yield chunk

    response.aiter_bytes = limited  # type: ignore[method-assign]


def _is_stream(response: httpx2.Response) -> bool:
    return response.is_success and "text/event-stream" in response.headers.get("content-type", "").lower()


async def _whole_body(response: httpx2.Response) -> object:
    """Raises for an error that came with status 200, unless it was billed: the reader charges that first."""
    await response.aread()
    body = _decoded(response)
    if at(items(body)[0] if items(body) else body, "error") and not at(body, "usage"):
        raise failure_from(response.status_code, body, response.headers)
    return body


def _decoded(response: httpx2.Response) -> object:
    text = response.content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
