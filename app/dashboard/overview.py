"""The first page, which lists everything, and the pages of triage batches and evaluations."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...agent.domain.status import STATES, Status, Tone
from ...agent.domain.text import counted
from ...agent.errors import UsageError
from ...agent.evaluation import analysis as evaluations
from ...agent.evaluation.summary import Evaluation
from ...agent.host.commands import repo_holding
from ...agent.host.files import store_folder
from ...agent.host.locks import has_writer
from ...agent.host.secrets.known import project_masker
from ...agent.session.listing import SessionSummary, summaries
from ...agent.session.store import sessions_folder, stored_in
from ...agent.session.view import masker_at, read_patch
from ...agent.triage import history as triages
from ...agent.triage.batch import triage_folder
from .pages import render

PAGE_SIZE = 100
FILTERS = {"to_apply": "To apply"} | {state: wording.label for state, wording in STATES.items()}


class BatchRow(NamedTuple):
    updated_at: datetime
    id: str
    state: str
    label: str
    tone: Tone
    title: str
    cost_usd: float | None
    to_apply: bool


def triage_files(repo: Path) -> dict[str, Path]:
    return {file.parent.name: file for file in triage_folder(repo).glob("*/triage.json")}


def evaluation_files(repo: Path) -> dict[str, Path]:
    return {file.parent.name: file for file in store_folder(repo, "evals").glob("*/eval.json")}


def index_page(repo: Path, query: Mapping[str, str]) -> str:
    """The query may hold `q`, words to look for in any order; `state`, one of FILTERS; and `page`, from 1."""
    words, state, page = query.get("q", ""), query.get("state", ""), query.get("page", "")

    def matches(*texts: str) -> bool:
        text = " ".join(texts).casefold()
        return all(word in text for word in words.casefold().split())

    def batch_rows(files: Iterable[Path], describe: Describe) -> list[BatchRow]:
        rows = (_row(file, file.stat().st_mtime, has_writer(file.parent), describe) for file in files)
        return sorted((row for row in rows if matches(row.id, row.title)), reverse=True)

    everything = summaries(sessions_folder(repo))
    found = [each for each in everything if matches(each.id, each.keywords)]
    chosen = [each for each in found if state in _filters_of(each)]
    batches = batch_rows(triage_files(repo).values(), _describe_triage)
    comparisons = batch_rows(evaluation_files(repo).values(), _describe_evaluation)
    rows: list[SessionSummary | BatchRow] = [*found, *batches, *comparisons]
    pages = {str(number): start for number, start in enumerate(range(0, len(chosen), PAGE_SIZE), 1)}
    start = pages.get(page, 0)
    return render(
        "index.html",
        project=repo.name,
        total=len(everything),
        is_blank=not (everything or rows or words or state),
        words=words,
        state=state,
        filters=FILTERS,
        counts=Counter(name for row in rows for name in _filters_of(row)),
        sessions=chosen and project_masker(repo).mask_all(chosen[start : start + PAGE_SIZE]),
        page=start // PAGE_SIZE + 1,
        pages=len(pages),
        batches=[row for row in batches if state in _filters_of(row)],
        evaluations=[row for row in comparisons if state in _filters_of(row)],
    )


def _filters_of(row: SessionSummary | BatchRow) -> list[str]:
    return ["", row.state, *["to_apply"] * row.to_apply]


def triage_page(folder: Path, *, live: bool = True) -> str:
    batch, status = triages.load_with_status(folder)
    masker = masker_at(folder)
    patch = read_patch(folder / "fix.patch", masker) if batch.patch_file else ""
    repo = repo_holding(folder) if live else None
    linked = stored_in(sessions_folder(repo), (group.session_id for group in batch.groups)) if repo else ()
    batch = masker.mask_all(batch)
    return render("triage.html", live=live, batch=batch, status=status, patch=patch, linked=linked)


def evaluation_page(folder: Path) -> str:
    evaluation, status = evaluations.load_with_status(folder)
    evaluation = masker_at(folder).mask_all(evaluation)
    report = folder.resolve() / "report.html"
    return render(
        "evaluation.html",
        name=folder.name,
        evaluation=evaluation,
        status=status,
        grid=evaluation.grid(),
        linked=stored_in(folder / "sessions", evaluation.sessions),
        report=report if report.exists() else None,
    )


def rejected_sessions(folder: Path) -> set[str | None]:
    return _rejected(file := folder / "eval.json", file.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _rejected(file: Path, _modified: int) -> set[str | None]:
    return Evaluation.load(file).rejected_sessions


Describe = Callable[[Path], tuple[Status, str, float | None]]
"""From a batch's folder to its status, one line about it, and its cost."""


def _describe_triage(folder: Path) -> tuple[Status, str, float | None]:
    batch, status = triages.load_with_status(folder)
    return status, batch.summary, batch.usage.cost_usd


def _describe_evaluation(folder: Path) -> tuple[Status, str, float | None]:
    evaluation, status = evaluations.load_with_status(folder)
    names = " against ".join(variant.name for variant in evaluation.variants)
    return status, f"{names}, on {counted(len(evaluation.cases), 'case')}", evaluation.cost_usd


@lru_cache(maxsize=5000)
def _row(file: Path, modified: float, _held: bool, describe: Describe) -> BatchRow:
    try:
        status, title, cost = describe(file.parent)
    except UsageError as error:
        status, title, cost = Status.of("unreadable"), str(error), None
    updated_at = datetime.fromtimestamp(modified, UTC)
    name = file.parent.name
    return BatchRow(updated_at, name, status.state, status.label, status.tone, title, cost, status.to_apply)
