"""Rendering the templates. Every value is escaped, and a page may load nothing but itself."""

import base64
import hashlib
import json
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...agent.domain.shown_diff import diff_lines
from ...agent.domain.status import NEXT_ACTIONS, STATES, delivery_facts
from ...agent.domain.text import counted, dollars, headline, printable
from ...agent.errors import UsageError
from ...agent.llm.calls import read_calls
from ...agent.session.schema import result_in_words
from ...agent.session.store import SessionFolder
from ...agent.session.view import SessionView
from . import figures

TEMPLATES = Path(__file__).parent / "templates"
_STYLE = (TEMPLATES / "style.css").read_text(encoding="utf-8")
_SCRIPT = (TEMPLATES / "live.js").read_text(encoding="utf-8")


def content_policy(live: bool) -> str:
    """Our own inline style and, on a live page, our own script, which may ask its own server."""
    policy = f"default-src 'none'; base-uri 'none'; img-src data:; style-src {_digest(_STYLE)}"
    if live:
        return f"{policy}; script-src {_digest(_SCRIPT)}; connect-src 'self'; form-action 'self'"
    return f"{policy}; form-action 'none'"


def render(template: str, *, live: bool = True, **variables: object) -> str:
    return _environment().get_template(template).render(variables, live=live, policy=content_policy(live))


def session_page(folder: SessionFolder, *, live: bool, batch: str = "", failed_check: bool = False) -> str:
    """Without `live`, one file that needs no server. `batch` is the address of its batch's page."""
    view = SessionView.load(folder)
    if failed_check:
        view = replace(view, status=view.status.with_failed_check())
    try:
        calls, calls_error = view.masker.mask_all(read_calls(folder.calls)), ""
    except UsageError as error:
        calls, calls_error = [], str(error)
    return render(
        "session.html",
        live=live,
        view=view,
        session=view.session,
        run=view.session.run,
        calls=calls,
        calls_error=calls_error,
        batch=batch,
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.globals.update(style=Markup(_STYLE), script=Markup(_SCRIPT), figures=figures)
    environment.globals.update(STATES=STATES, NEXT_ACTIONS=NEXT_ACTIONS, delivery_facts=delivery_facts)
    environment.filters.update(
        counted=counted,
        diff_lines=diff_lines,
        dollars=dollars,
        headline=headline,
        in_words=result_in_words,
        duration=_duration,
        json=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
        moment=_moment,
        number=lambda value: f"{round(value, 1):,.10g}",
        percent=lambda share: "n/a" if share is None else f"{share:.0%}",
        words=lambda name: name.replace("re_hypothesize", "re-hypothesize").replace("_", " "),
    )
    return environment


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


def _moment(when: str | datetime, form: str = "%Y-%m-%d %H:%M") -> str:
    """In this machine's time zone; as it was written, if the calendar cannot hold that."""
    try:
        return format((datetime.fromisoformat(when) if isinstance(when, str) else when).astimezone(), form)
    except (ValueError, OverflowError):
        return str(when)


def _duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds // 3600:.0f} h {seconds % 3600 // 60:.0f} min"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"
