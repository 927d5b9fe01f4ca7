"""Single requests through the openai package, bounded in time and size. Slow to import.

They run on an event loop because only a task can be stopped in the middle of a read: the package's own
timeout applies to each read, which a trickling server never exceeds.
"""

import asyncio
import json
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import wait
from functools import cache
from typing import Any

import httpx2
import openai

from ..files import MEGABYTE
from .budget import POLL_SECONDS
from .endpoint import Endpoint
from .faults import RequestFailedError, failure_from

REPLY_LIMIT = 4 * MEGABYTE
CONNECT_SECONDS = 5


class _OversizedError(openai.OpenAIError):
    """The package lets only its own family of errors through unchanged."""


class _BoundedHttp(httpx2.AsyncClient):
    """Reads no body past the limit, be it a reply's or an error's."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        options["stream"] = True
        response = await super().send(request, **options)
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > REPLY_LIMIT:
                    raise _OversizedError
        finally:
            await response.aclose()
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code, headers=response.headers, content=bytes(body), request=request
        )


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        # Redirects stay off, since code goes to the chosen endpoint and nowhere else.
        http = _BoundedHttp(
            trust_env=not endpoint.is_loopback or endpoint.url.startswith("https:"),
            # Loading the trusted certificates is slow, and plain HTTP needs none.
            verify=endpoint.url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )
        options: dict[str, Any] = {
            "api_key": endpoint.key or "none",
            "http_client": http,
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS),
        }
        self._client = (
            openai.AsyncAzureOpenAI(azure_endpoint=endpoint.url, api_version=endpoint.api_version, **options)
            if endpoint.api_version
            else openai.AsyncOpenAI(base_url=endpoint.url, **options)
        )

    def send(
        self, purpose: str, request: dict[str, Any] | None, seconds: float, check: Callable[[], None]
    ) -> object:
        """The decoded answer to a chat request, or with None the list of models.

        Raises RequestFailedError, or whatever `check` raises: it is called all the while.
        """
        future = asyncio.run_coroutine_threadsafe(self._exchange(purpose, request, seconds), _event_loop())
        try:
            while not wait([future], POLL_SECONDS).done:
                check()
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        wait([asyncio.run_coroutine_threadsafe(self._client.close(), _event_loop())], 1)

    async def _exchange(self, purpose: str, request: dict[str, Any] | None, seconds: float) -> object:
        headers: dict[str, str | openai.Omit] = {"x-debugloop-purpose": purpose, "Cache-Control": "no-cache"}
        if not self.endpoint.key:
            headers["Authorization"] = openai.omit
        options: openai.RequestOptions = {"headers": headers}
        try:
            async with asyncio.timeout(seconds):
                # The typed methods would only add import time, and trust the answer's shape.
                response = await (
                    self._client.post(
                        "/chat/completions", cast_to=httpx2.Response, body=request, options=options
                    )
                    if request
                    else self._client.get("/models", cast_to=httpx2.Response, options=options)
                )
        except TimeoutError:
            raise RequestFailedError("stalled", f"no whole reply within {seconds:g} s") from None
        except _OversizedError:
            message = f"its reply is larger than the limit of {REPLY_LIMIT // MEGABYTE} MB"
            raise RequestFailedError("refused", message) from None
        except openai.APIStatusError as error:
            raise failure_from(error.status_code, _decoded(error.response), error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise RequestFailedError("unreachable", str(cause) or "no connection in time") from None
            raise RequestFailedError("passing", str(cause) or "the connection was dropped") from None
        return _decoded(response)


def _decoded(response: httpx2.Response) -> object:
    text = response.content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model requests", daemon=True).start()
    return loop


# Started on import, which happens once, so that two threads never race to start one each.
_event_loop()
