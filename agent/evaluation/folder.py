"""An evaluation's folder, whose results.jsonl grows by one line as each attempt ends."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from ..domain.text import problems_in
from ..domain.usage import total
from ..errors import UsageError
from ..host.files import (
    KEEP_OUT,
    MEGABYTE,
    make_private,
    parse_json,
    read_bytes,
    refuse_newer,
    set_apart,
    state_folder,
    store_folder,
)
from ..host.locks import sole_writer
from ..host.settings import load_settings
from ..llm.calls import spent_in
from ..session.schema import now
from ..session.store import new_id
from .conditions import Conditions, conditions_of_version_1
from .plan import Attempt, Estimate, EvaluationOptions, Key, Plan
from .suite import OWN_FILES, Suite
from .summary import FORMAT_VERSION, Evaluation, Result, VariantSummary
from .variants import Variant, load_variants

RESULTS_LIMIT = 512 * MEGABYTE
_REMEDY = "delete the line to have it made again"
_REPORTS = ("eval.json", "report.html", "results.csv", "sessions")
_OURS = {*_REPORTS, *KEEP_OUT, *OWN_FILES}


class _Line(BaseModel):
    format_version: int = FORMAT_VERSION
    result: Result
    basis: Conditions | dict[str, Any] = Field(union_mode="left_to_right")
    """The conditions of the attempt. Version 1 had plain values."""

    def conditions_for(self, variant: Variant) -> Conditions:
        if isinstance(self.basis, Conditions):
            # A release writes one format, whatever it calls itself.
            return self.basis.model_copy(
                update={} if self.format_version == FORMAT_VERSION else {"release": ""}
            )
        return conditions_of_version_1(self.basis, variant)


class Label(NamedTuple):
    """What an evaluation says of a variant, besides its figures."""

    name: str
    model: str = ""
    prompts_hash: str = ""
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, variant: VariantSummary) -> "Label":
        return cls(variant.name, variant.model, variant.prompts_hash, variant.settings)


def key_of(result: Result) -> Key:
    return result.case, result.variant, result.repeat


class EvaluationFolder:
    """The results so far on the cases in `plan`. Reading changes nothing; writing needs `held`."""

    def __init__(self, out: Path, plan: Plan, only: Collection[str] = ()) -> None:
        self.out, self.plan, self._only = out, plan, only
        self.file = out / "results.jsonl"
        self.sessions = out / "sessions"
        self.summary = out / "eval.json"
        self.id = out.name if out.parent.parts[-2:] == (".debugloop", "evals") else new_id()
        self.created_at = now()
        self.from_other_releases: set[Key] = set()
        self._results: dict[Key, Result] = {}
        self._labels: dict[str, Label] = {}
        self._read()

    @classmethod
    def of(cls, request: EvaluationOptions) -> "EvaluationFolder":
        """Validate suite, variants and earlier results, without writing anything or calling a model."""
        variants = load_variants(request.variants, request.settings or load_settings(request.repo))
        if not request.scheduler:
            variants = [variant.with_its_model() for variant in variants]
        out = (request.out or store_folder(request.repo, "evals") / new_id()).expanduser().resolve()
        suite = Suite.load(request.suite)
        # Cases that have results there stay in the evaluation, though only those asked for are run.
        earlier = _cases_in(out) & {case.id for case in suite.cases} if request.cases else set()
        plan = Plan.of(suite.only([*request.cases, *earlier]), variants, request.repeats)
        return cls(out, plan, request.cases)

    def results(self) -> list[Result]:
        """The latest result of each attempt that has one, in running order."""
        keys = dict.fromkeys([*(attempt.key for attempt in self.plan.attempts), *self._results])
        return [self._results[key] for key in keys if key in self._results]

    def variant_names(self) -> list[str]:
        """With those that earlier commands asked for. The baseline stays, unless it is given a new place."""
        asked, with_results = [each.name for each in self.plan.variants], [key[1] for key in self._results]
        earlier = [name for name in dict.fromkeys([*self._labels, *with_results]) if name in with_results]
        return list(dict.fromkeys([*asked, *earlier] if set(earlier[:1]) <= {*asked} else [*earlier, *asked]))

    def label_of(self, variant: str) -> Label:
        return self._labels.get(variant, Label(variant))

    def cost(self) -> float | None:
        """By the call logs, which also hold what stopped and abandoned attempts spent."""
        logged = {log.parent.name: spent_in(log) for log in self.sessions.glob("*/calls.jsonl")}
        others = (
            each.usage for each in self._results.values() if each.session and each.session not in logged
        )
        return total([*logged.values(), *others]).cost_usd

    def to_run(self) -> list[Attempt]:
        """What is missing or errored."""
        done = {key for key, result in self._results.items() if not result.is_error}
        wanted = (each for each in self.plan.attempts if not self._only or each.case.id in self._only)
        return [attempt for attempt in wanted if attempt.key not in done]

    def estimate(self) -> Estimate:
        return self.plan.estimate(self.to_run())

    def earlier(self, attempt: Attempt) -> Result | None:
        return self._results.get(attempt.key)

    @contextmanager
    def held(self, repo: Path | None) -> Iterator[None]:
        """Be the only writer, and appear among the evaluations of `repo`."""
        evaluations = repo and state_folder(repo) / "evals"
        busy = UsageError(f"another evaluation is writing to {self.out}; wait for it or stop it")
        with sole_writer(self.out, busy, patience=1):
            whole_lines = self._read()
            with self.file.open("ab") as file:
                file.truncate(whole_lines)
            make_private(self.file)
            # Also since, inside a case's project, one attempt's patch would otherwise be shown to the next.
            set_apart(self.sessions)
            if {entry.name for entry in self.out.iterdir()} <= _OURS:
                set_apart(self.out)
            if self.summary.exists():
                with suppress(UsageError):
                    earlier = Evaluation.load(self.summary)
                    self.id, self.created_at = Path(earlier.id).name or self.id, earlier.created_at
                    self._labels = {variant.name: Label.of(variant) for variant in earlier.variants}
            if evaluations:
                self._list_in(evaluations)
            for stale in ("report.html", "results.csv"):
                (self.out / stale).unlink(missing_ok=True)
            yield

    def append(self, attempt: Attempt, result: Result) -> Result:
        """Store the result, as `cached` if it only replays another repeat."""
        if result.is_sample and result.reply_id and result.reply_id in self._other_replies(attempt):
            result = result.model_copy(update={"status": "cached"})
        line = _Line(result=result, basis=attempt.conditions).model_dump(mode="json")
        with self.file.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._results[attempt.key] = result
        return result

    def _list_in(self, evaluations: Path) -> None:
        evaluations.mkdir(exist_ok=True)
        if self.out not in (entry.resolve() for entry in evaluations.iterdir()):
            # A copy of an evaluation's folder is another evaluation.
            self.id = new_id() if (evaluations / self.id).exists() else self.id
            (evaluations / self.id).unlink(missing_ok=True)
            (evaluations / self.id).symlink_to(self.out)

    def _other_replies(self, attempt: Attempt) -> set[str]:
        case, variant, _ = attempt.key
        repeats = (self._results.get((case, variant, repeat + 1)) for repeat in range(self.plan.repeats))
        return {result.reply_id for result in repeats if result and result.is_sample}

    def _read(self) -> int:
        """Returns the size of the whole lines: a last one without its newline was cut short by a kill."""
        if self.out.exists() and not self.out.is_dir():
            raise UsageError(f"{self.out} is not a folder")
        if not self.file.exists():
            if taken := [name for name in _REPORTS if (self.out / name).exists()]:
                raise UsageError(f"{self.out} holds a {taken[0]} but no evaluation: choose another --out")
            return 0
        data = read_bytes(self.file, RESULTS_LIMIT)
        planned = {attempt.key: attempt for attempt in self.plan.attempts}
        of_case = {attempt.case.id: attempt for attempt in self.plan.attempts}
        for number, text in enumerate(data.split(b"\n")[:-1], 1):
            line = self._parse(text, number)
            result = line.result
            own = planned.get((result.case, result.variant, 1))
            if first := own or of_case.get(result.case):
                then = line.conditions_for(first.variant)
                if not (changed := first.conditions.changes_since(then, only_of_case=not own)):
                    self._results[key := key_of(result)] = result
                    if result.is_sample and then.release != first.conditions.release:
                        self.from_other_releases.add(key)
                elif not result.is_error:
                    raise UsageError(
                        f"{self.out} holds results of variant {result.variant!r} on case {result.case!r} "
                        f"from before a change ({'; '.join(changed)}): undo it, or choose another --out"
                    )
        return data.rfind(b"\n") + 1

    def _parse(self, text: bytes, number: int) -> _Line:
        place = f"{self.file}, line {number},"
        try:
            document = parse_json(text, place)
        except UsageError as error:
            raise UsageError(f"{error}; {_REMEDY}") from error
        refuse_newer(document, self.file, FORMAT_VERSION)
        try:
            return _Line.model_validate(document)
        except ValidationError as error:
            raise UsageError(f"{place} is damaged ({problems_in(error)}); {_REMEDY}") from error


def _cases_in(out: Path) -> set[str]:
    """Those that have a result there. A damaged line is reported when the results are read."""
    file, found = out / "results.jsonl", set()
    for line in read_bytes(file, RESULTS_LIMIT).splitlines() if file.exists() else ():
        with suppress(ValidationError):
            found.add(_Line.model_validate_json(line).result.case)
    return found
