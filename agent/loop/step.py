"""Performing a step. Its signature names the parts of the run that it reads, and those that it changes."""

from collections.abc import Callable
from typing import Annotated, TypeVar, get_type_hints

from ..errors import CancelledError
from ..host.phrases import worded_as
from ..session.run import Node, Run
from ..session.schema import Section
from ..session.session import Session
from .journal import Journal
from .toolkit import Toolkit

Part = TypeVar("Part")
Changes = Annotated[Part, "changes"]

Step = Callable[..., None]
"""Its arguments are given by type: parts of the run, the Toolkit, the Journal, or the Session to read."""
Route = Callable[[Session], Node]


def advance(step: Step, route: Route, before: Session, tools: Toolkit) -> Session:
    """If the step raises, the saved session still stands before it, and `resume` repeats only it."""
    session = perform(step, before, tools)
    Journal(session).enter(route(session))
    tools.save(session)
    if tools.on_progress:
        tools.on_progress(session)
    return session


def perform(step: Step, before: Session, tools: Toolkit) -> Session:
    """The session as `step` leaves it. The one given is not changed."""
    if tools.cancel.is_set():
        raise CancelledError("stopped on request")
    after = before.model_copy(deep=True)
    given = {**_parts(after.loop), Toolkit: tools, Journal: Journal(after), Session: after}
    wanted, marked = get_type_hints(step), get_type_hints(step, include_extras=True)
    with worded_as(tools.prompts.phrases):
        step(**{name: given[kind] for name, kind in wanted.items() if name != "return"})
    changed = {kind for kind, part in _parts(before.loop).items() if part != given[kind]}
    undeclared = changed - {kind for name, kind in wanted.items() if marked[name] != kind}
    assert not undeclared, f"{step.__name__} changed {undeclared}, which its signature does not say"
    return after


def _parts(run: Run) -> dict[type, Section]:
    parts = run.task, run.reproduction, run.setup, run.baseline, run.trees, run.located, run.progress
    return {type(part): part for part in parts}
