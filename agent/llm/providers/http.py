"""What the providers that speak JSON over HTTP share."""

import json
import ssl
from functools import cached_property
from typing import Any

import httpx2

from ...host.files import MEGABYTE
from ..endpoint import Endpoint
from ..faults import RequestFailedError, failure_from
from .reading import at, items, name

REPLY_LIMIT = 4 * MEGABYTE
CONNECT_SECONDS = 5


class HttpProvider:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def headers(self) -> dict[str, str]:
        key = self.endpoint.key
        if "api-version=" in self.endpoint.query:
            return {"api-key": key}
        return {"Authorization": f"Bearer {key}"} if key else {}

    async def models(self) -> list[str]:
        body = await self.send("models", "/models")
        return [name(at(entry, "id")) for entry in items(at(body, "data"))]

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    async def send(self, purpose: str, path: str, body: dict[str, Any] | None = None) -> object:
        """The decoded answer to a POST of `body`, or to a GET. An error that was billed is an answer."""
        endpoint, http, content = self.endpoint, self._http, bytearray()
        headers = {"User-Agent": "debugloop", "x-debugloop-purpose": purpose, "Cache-Control": "no-cache"}
        headers |= {"Accept": "application/json"} | self.headers() | dict(endpoint.headers)
        url = f"{endpoint.url}{path}?{endpoint.query}".removesuffix("?")
        try:
            async with http.stream("POST" if body else "GET", url, json=body, headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > REPLY_LIMIT:
                        break
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise RequestFailedError("unreachable", str(error) or "no connection in time") from None
        except Exception as error:  # The layers for TLS and SOCKS let errors of their own through.
            raise RequestFailedError("passing", str(error) or "the connection was dropped") from None
        if len(content) > REPLY_LIMIT:
            message = f"its reply is larger than the limit of {REPLY_LIMIT // MEGABYTE} MB"
            raise RequestFailedError("refused", message)
        answer = _decoded(content.decode("utf-8-sig", "replace"))
        is_error = at(items(answer)[0] if items(answer) else answer, "error") and not at(answer, "usage")
        if is_error or not response.is_success:
            raise failure_from(response.status_code, answer, response.headers)
        return answer

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        is_secure = self.endpoint.url.startswith("https:")
        try:
            # Redirects stay off, since code goes to the chosen endpoint and nowhere else.
            return httpx2.AsyncClient(
                trust_env=is_secure or not self.endpoint.is_loopback,
                # Loading the trusted certificates is slow, and plain HTTP needs none.
                verify=is_secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            )
        except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
            raise RequestFailedError("environment", str(error)) from None


def given(**fields: Any) -> dict[str, Any]:
    """Servers refuse a null where they accept silence."""
    return {key: value for key, value in fields.items() if value is not None}


def _decoded(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
