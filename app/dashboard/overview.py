"""The first page, which lists everything, and the pages of triage batches and evaluations."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...agent.errors import UsageError
from ...agent.evaluation.summary import Evaluation
from ...agent.session.listing import summaries
from ...agent.session.store import sessions_folder
from ...agent.text import counted
from ...agent.triage.batch import Batch, triage_folder
from .pages import render
from .view import read_patch

PAGE_SIZE = 100


class BatchRow(NamedTuple):
    updated_at: datetime
    id: str
    ending: str
    text: str
    cost_usd: float | None = None


def triage_files(repo: Path) -> dict[str, Path]:
    return {file.parent.name: file for file in triage_folder(repo).glob("*/triage.json")}


def evaluation_files(repo: Path) -> dict[str, Path]:
    return {file.parent.name: file for file in (repo / ".debugloop" / "evals").glob("*/eval.json")}


def index_page(repo: Path, query: Mapping[str, str]) -> str:
    """The query may hold `q`, words to look for; `state`; and `page`, from 1."""
    words, state, page = query.get("q", ""), query.get("state", ""), query.get("page", "")
    everything = summaries(sessions_folder(repo))
    found = [
        each
        for each in everything
        if words.casefold() in f"{each.id} {each.ticket_id} {each.title}".casefold()
    ]
    chosen = [each for each in found if state in ("", each.state)]
    pages = {str(number): start for number, start in enumerate(range(0, len(chosen), PAGE_SIZE), 1)}
    start = pages.get(page, 0)
    return render(
        "index.html",
        project=repo.name,
        total=len(everything),
        words=words,
        state=state,
        states=Counter(each.state for each in found),
        sessions=chosen[start : start + PAGE_SIZE],
        page=start // PAGE_SIZE + 1,
        pages=len(pages),
        batches=_rows(triage_files(repo), _describe_triage),
        evaluations=_rows(evaluation_files(repo), _describe_evaluation),
    )


def triage_page(file: Path) -> str:
    batch = Batch.load(file)
    patch = read_patch(file.with_name("fix.patch")) if batch.patch_file else ""
    return render("triage.html", batch=batch, patch=patch)


def evaluation_page(file: Path) -> str:
    evaluation = Evaluation.load(file)
    grid: dict[tuple[str, str], list[object]] = {}
    for result in evaluation.results:
        grid.setdefault((result.case, result.variant), []).append(result)
    return render("evaluation.html", name=file.parent.name, evaluation=evaluation, grid=grid)


Describe = Callable[[Path], tuple[str, str, float | None]]
"""From a stored batch to its ending, one line about it, and its cost."""


def _describe_triage(file: Path) -> tuple[str, str, float | None]:
    batch = Batch.load(file)
    text = f"{counted(batch.failing, 'failing test')} in {counted(len(batch.groups), 'group')}"
    return batch.outcome or "unfinished", text, batch.usage.cost_usd


def _describe_evaluation(file: Path) -> tuple[str, str, float | None]:
    evaluation = Evaluation.load(file)
    names = " against ".join(variant.name for variant in evaluation.variants)
    return evaluation.ending, f"{names}, on {counted(len(evaluation.cases), 'case')}", evaluation.cost_usd


def _rows(files: Mapping[str, Path], describe: Describe) -> list[BatchRow]:
    return sorted((_row(file, file.stat().st_mtime, describe) for file in files.values()), reverse=True)


@lru_cache(maxsize=5000)
def _row(file: Path, modified: float, describe: Describe) -> BatchRow:
    updated_at = datetime.fromtimestamp(modified, UTC)
    try:
        return BatchRow(updated_at, file.parent.name, *describe(file))
    except UsageError as error:
        return BatchRow(updated_at, file.parent.name, "unreadable", str(error))
