"""The files in which `debugloop eval` and `improve` report: web pages and a spreadsheet."""

import csv
import io
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ...agent.domain.text import printable
from ...agent.domain.usage import Usage
from ...agent.errors import UsageError
from ...agent.evaluation.analysis import load_with_status
from ...agent.evaluation.improvement.record import Improvement
from ...agent.evaluation.summary import Evaluation, Result
from ...agent.host.files import MEGABYTE, PRIVATE, read_text, write_atomically
from ...agent.session.store import SessionFolder, stored_in
from .. import evaluation_view
from .pages import render, session_page

_COLUMNS = [
    *(name for name in Result.model_fields if name not in ("usage", "reply_id", "replies_hash")),
    *Usage.model_fields,
]


def write_reports(evaluation: Evaluation) -> Path:
    """Gives the main page, which links to one for each attempt."""
    report = evaluation.out / "report.html"
    sessions, rejected = evaluation.out / "sessions", evaluation.rejected_sessions
    linked = set()
    for name in stored_in(sessions, evaluation.sessions):
        folder, failed_check = SessionFolder(sessions / name), name in rejected
        shown = folder.path / "report.html"
        with suppress(UsageError):  # A damaged session gets no page, and spoils no other.
            # A check may end after the page was last written.
            if failed_check or not (shown.exists() and shown.stat().st_mtime > folder.file.stat().st_mtime):
                write_atomically(shown, session_page(folder, live=False, failed_check=failed_check).encode())
            linked.add(name)
    write_atomically(report, as_html(evaluation, linked).encode(), PRIVATE)
    # Without the byte-order mark, Excel misreads every accent.
    write_atomically(evaluation.out / "results.csv", as_csv(evaluation).encode("utf-8-sig"), PRIVATE)
    return report


def write_improvement(record: Improvement) -> Path:
    """Gives the main page, which links to the report of each trial."""
    out, reports = record.out, []
    for file in (*out.glob("learning/*/eval.json"), *out.glob("held-out/eval.json")):
        write_reports(load_with_status(file.parent)[0].model_copy(update={"out": file.parent}))
        reports.append(file.parent.relative_to(out).as_posix())
    diff = read_text(file, MEGABYTE) if (file := out / "improved.diff").exists() and record.variant else ""
    facts = {"record": record, "reports": reports, "diff": diff, "wording": evaluation_view}
    page = render("evaluation_report/improvement.html", live=False, **facts)
    write_atomically(out / "report.html", page.encode(), PRIVATE)
    return out / "report.html"


def as_html(evaluation: Evaluation, linked: Collection[str] = ()) -> str:
    """One file, with no script and no outside request. `linked` are the sessions that have a page."""
    measured = [variant for variant in evaluation.variants if variant.attempts]
    # Without a price for every model, tokens are the only cost that all variants share.
    in_dollars = all(variant.cost_per_attempt for variant in measured)
    costs = {v.name: (v.cost_per_attempt if in_dollars else v.tokens) or 0 for v in measured}
    return render(
        "evaluation_report/report.html",
        live=False,
        evaluation=evaluation,
        wording=evaluation_view,
        grid=evaluation.grid(),
        linked=linked,
        differing={case.case for pair in evaluation.comparisons for case in pair.differing},
        costs=costs,
        cost_ticks=_ticks(max(costs.values(), default=0) or 4),
        in_dollars=in_dollars,
    )


def _ticks(highest: float) -> list[float]:
    """Five round values from zero, the last one beyond `highest`."""
    steps = (digit * 10.0**power for power in range(-6, 12) for digit in (1, 2, 3, 5))
    step = next((step for step in steps if 4 * step > 1.1 * highest), highest)
    return [round(step * number, 6) for number in range(5)]


def as_csv(evaluation: Evaluation) -> str:
    """One row per attempt."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for result in evaluation.results:
        values = result.model_dump() | result.usage.model_dump()
        writer.writerow(_cell(values[column]) for column in _COLUMNS)
    return text.getvalue()


def _cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
