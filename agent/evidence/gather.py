"""Answering a model's requests for code and for run-time values."""

from collections.abc import Collection, Mapping, Sequence

from ..domain.suspects import Finding, Lookup
from ..domain.text import headline, printable
from ..frameworks.runner import Runner
from ..host.phrases import say
from ..session.schema import LogPoint
from . import watching
from .codebase import Codebase
from .definitions import Definitions
from .installed import Installed
from .reading import ANSWER_LIMIT, BadLookupError, Reader
from .searching import Searcher

TARGET_LIMIT = 300


def gather(
    request: Lookup, runner: Runner, targets: Sequence[str], seen: Mapping[str, Collection[int]] | None = None
) -> tuple[Finding, LogPoint | None]:
    """The answer, and the place that was watched if values were asked for. No source is edited.

    Long runs of the lines in `seen` are not given again. A bad request is no error: the finding says
    what was wrong with it.
    """
    codebase, masker, installed = Codebase(runner.suite.workspace), runner.suite.masker, Installed(runner)
    searcher = Searcher(codebase, installed, masker)
    definitions = Definitions(codebase, installed)
    reader = Reader(definitions, searcher, masker, seen or {})
    target, point = request.target.strip().strip("`"), None
    try:
        if not 0 < len(target) <= TARGET_LIMIT:
            raise BadLookupError(say("lookup_length", target_limit=TARGET_LIMIT))
        if request.kind == "values":
            point = watching.log_point(codebase, target)
            text = watching.values(point, runner, targets)
        elif request.kind == "calls":
            text = watching.calls(definitions, target, runner, targets)
        else:
            answers = {
                "definition": reader.definition,
                "lines": reader.lines,
                "outline": reader.outline,
                "search": searcher.search,
                "uses": reader.uses,
            }
            text = answers[request.kind](target)
    except BadLookupError as error:
        text = str(error)
    asked = Lookup(kind=request.kind, target=headline(printable(masker.mask(target)), TARGET_LIMIT))
    return Finding(request=asked, text=masker.mask(text)[:ANSWER_LIMIT], lines=reader.shown), point
