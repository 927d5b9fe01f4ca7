"""The dashboard's web server: read-only, on loopback, and only for those who have its token."""

import hashlib
import secrets
import socket
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from ...agent.errors import UsageError
from ...agent.session.listing import summary_of
from ...agent.session.store import SessionFolder, sessions_folder
from ...agent.triage.batch import folder_of
from . import overview
from .pages import content_policy, render, session_page

LOOPBACK = "127.0.0.1"
_NO_TOKEN = "Open the whole address that `debugloop dashboard` printed. Each start has a new token."
_HEADERS = {
    "Content-Security-Policy": f"{content_policy(live=True)}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def application(repo: Path, token: str) -> Starlette:
    async def admit(request: Request, respond: RequestResponseEndpoint) -> Response:
        # Cookies take no account of ports, and each dashboard has a token of its own.
        cookie = f"debugloop-{request.headers['Host'].partition(':')[2]}"
        in_address, in_cookie = (
            secrets.compare_digest(given.encode(errors="replace"), token.encode())
            for given in (request.query_params.get("token", ""), request.cookies.get(cookie, ""))
        )
        if not (in_address or in_cookie):
            return _problem(request, HTTPException(403, _NO_TOKEN))
        response = await respond(request)
        if in_address:
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
        return response

    def index(request: Request) -> Response:
        return _page(request, overview.index_page(repo, request.query_params))

    def triage(request: Request) -> Response:
        return _page(request, overview.triage_page(_batch(request, overview.triage_files(repo))))

    def patch(request: Request) -> Response:
        file = _batch(request, overview.triage_files(repo)) / "fix.patch"
        if not file.is_file():
            raise HTTPException(404, "this triage has no patch")
        return FileResponse(file, headers=_HEADERS, media_type="text/plain", filename=file.name)

    def evaluation(request: Request) -> Response:
        return _page(request, overview.evaluation_page(_batch(request, overview.evaluation_files(repo))))

    def session(request: Request) -> Response:
        owner = request.path_params["session"].rpartition("-")[0]
        return _session(request, sessions_folder(repo), f"/triage/{owner}" if folder_of(repo, owner) else "")

    def attempt(request: Request) -> Response:
        out = _batch(request, overview.evaluation_files(repo))
        failed_check = request.path_params["session"] in overview.rejected_sessions(out)
        return _session(request, out / "sessions", f"/evals/{quote(out.name)}", failed_check)

    return Starlette(
        routes=[
            Route("/", index),
            Route("/sessions/{session}", session),
            Route("/triage/{batch}", triage),
            Route("/triage/{batch}/fix.patch", patch),
            Route("/evals/{batch}", evaluation),
            Route("/evals/{batch}/sessions/{session}", attempt),
        ],
        middleware=[
            # Against a page elsewhere that points its own name at 127.0.0.1.
            Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"]),
            Middleware(BaseHTTPMiddleware, dispatch=admit),
        ],
        exception_handlers={HTTPException: _problem, UsageError: _problem},
    )


def listen(port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}; choose with --port") from error


def web_server(repo: Path, token: str) -> uvicorn.Server:
    """Call `run([listener])` on it."""
    return uvicorn.Server(
        uvicorn.Config(application(repo, token), log_level="warning", lifespan="off", ws="none")
    )


def _batch(request: Request, files: dict[str, Path]) -> Path:
    if (file := files.get(request.path_params["batch"])) is None:
        raise HTTPException(404)
    return file.parent


def _session(request: Request, sessions: Path, batch: str, failed_check: bool = False) -> Response:
    try:
        folder = SessionFolder.find(sessions, request.path_params["session"])
    except UsageError as error:
        raise HTTPException(404, str(error)) from error
    files = [file.stat() for file in (folder.file, folder.calls) if file.exists()]
    clock = int(time.time()) if summary_of(folder).state in ("in_progress", "blocked") else 0
    version = [(file.st_ino, file.st_mtime_ns, file.st_size) for file in files], folder.is_held(), clock
    page = partial(session_page, folder, live=True, batch=batch, failed_check=failed_check)
    return _if_changed(request, repr([version, batch, failed_check]), page)


def _page(request: Request, html: str) -> Response:
    return _if_changed(request, html, lambda: html)


def _if_changed(request: Request, version: str, page: Callable[[], str]) -> Response:
    """An open page asks every second, so the answer "no change" should cost little."""
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(version.encode()).hexdigest()[:32]}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return HTMLResponse(page(), headers=headers)


def _problem(_: Request, error: Exception) -> Response:
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (422, error)
    return HTMLResponse(render("problem.html", status=status, message=str(message)), status, _HEADERS)
