"""syrupy's snapshots: which differ, and letting it rewrite those of the tests that the plan names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .channel import Channel
from .compared import SIDE_LIMIT


class Snapshots:
    """Does nothing in a project without syrupy."""

    def __init__(self, plan: dict[str, Any], channel: Channel) -> None:
        self._updated, self._channel = set(plan["update_snapshots"]), channel
        self._assertions: list[Any] = []
        self._earlier = 0

    @contextmanager
    def watching(self, test: str, config: Any) -> Iterator[None]:
        self._assertions = getattr(getattr(config, "_syrupy", None), "_assertions", [])
        self._earlier = len(self._assertions)
        if test in self._updated:
            config.option.update_snapshots = True
        yield
        self._channel.record_code((str(each.snapshot_location), "*") for each in self._comparisons())
        if test in self._updated:
            config.option.update_snapshots = False  # At the session's end, it would remove unused snapshots.
            files = [each.snapshot_location for each in self._comparisons() if each.created or each.updated]
            self._channel.write("snapshots", ids=list(map(self._channel.name_of, files)))

    def facts(self, error: BaseException) -> dict[str, Any]:
        """What the running test's snapshots add to its failure."""
        differing = [each for each in self._comparisons() if not each.success and not each.exception]
        if not (differing and isinstance(error, AssertionError)):
            return {}
        last = differing[-1]
        sides = {"snapshot": last.recalled_data or "", "received": last.asserted_data or ""}
        are_texts = all(isinstance(each, str) and len(each) <= SIDE_LIMIT for each in sides.values())
        compared = [(name, f"# {last.snapshot_name}\n{text}") for name, text in sides.items() if are_texts]
        return {"is_snapshot": True, "compared": compared}

    def _comparisons(self) -> list[Any]:
        return [
            each for assertion in self._assertions[self._earlier :] for each in assertion.executions.values()
        ]


def excuse_unreached_snapshots(failed: Any) -> None:
    """syrupy takes those behind a failed assertion for unused, but not those of a test that was skipped."""
    with suppress(AttributeError, TypeError):
        failed.config._syrupy.ran_item(failed.nodeid, "skipped")


def finds_unused_snapshots(config: Any) -> bool:
    """Whether syrupy, once it has finished, has a reason of its own to fail the run."""
    report = getattr(getattr(config, "_syrupy", None), "report", None)
    is_lenient = any(getattr(config.option, f"{how}_unused_snapshots", False) for how in ("warn", "disable"))
    # An old one has no notion of a skipped test.
    return bool(report and hasattr(report, "skipped_items") and not is_lenient and report.num_unused)
