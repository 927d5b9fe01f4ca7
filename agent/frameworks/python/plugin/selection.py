"""Which tests run, in what order, and under which of the project's options."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pytest

# Options that stop at a failure, wait for a person, or choose tests by what an earlier run found.
_EVERY_RUN = {
    "continue_on_collection_errors": True,
    "maxfail": 0,
    "stepwise": False,
    "stepwise_skip": False,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "testmon": False,
    "looponfail": False,
    "usepdb": False,
    "trace": False,
    # The other styles parse the source of every frame, which can take longer than the tests.
    "tbstyle": "native",
    "showlocals": False,
}
# With these, a test passes by rewriting what it expects: syrupy's, pytest-snapshot's and pytest-regressions'.
_UPDATING = ("update_snapshots", "update_new_snapshots_only", "snapshot_update", "force_regen", "regen_all")
_ONE_PROCESS = {"numprocesses": 0, "dist": "no", "distload": False, "tx": [], "no_cov": True}


def adjust_options(options: Any, plan: dict[str, Any]) -> None:
    """Runs that are `alone` are part of a suite or are being traced: they need no workers and no coverage."""
    if getattr(options, "update_snapshots", False):
        options.warn_unused_snapshots = True  # An update removes them, and does not fail on them.
    for name, value in {
        **_EVERY_RUN,
        **dict.fromkeys(_UPDATING, False),
        **(_ONE_PROCESS if plan["alone"] else {}),
    }.items():
        if hasattr(options, name):
            setattr(options, name, value)
    # Two runs can be compared only if they shuffle alike.
    if getattr(options, "randomly_seed", None) == "default":
        options.randomly_seed = plan["seed"]
    if str(getattr(options, "random_order_seed", "")).startswith("default:"):
        options.random_order_seed = f"default:{plan['seed']}"


class Names:
    """Test ids that start at the project's folder, wherever pytest puts its root and the copy lies."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._files: dict[Path, str] = {}

    def of_path(self, path: Path) -> str:
        if path not in self._files:
            self._files[path] = os.path.relpath(path, self._plan["root"])
        return self._files[path]

    def of(self, node: Any) -> str:
        if hasattr(node, "debugloop_id"):
            return str(node.debugloop_id)
        _, separator, rest = node.nodeid.partition("::")
        rest = rest.replace(self._plan["top"], self._plan["original"])
        return f"{self.of_path(node.path)}{separator}{rest}"

    def remember(self, items: list[Any]) -> None:
        """Before xdist adds the names of its groups. Probes read the attribute too."""
        for item in items:
            item.debugloop_id = self.of(item)


class Selection:
    def __init__(self, plan: dict[str, Any], names: Names) -> None:
        self._names = names
        self._in_order = plan["in_order"]
        self._done = set(plan["done"])
        self._wanted: dict[str, int] | None = None
        if plan["only"] is not None:
            self._wanted = {test: index for index, test in enumerate(plan["only"])}
            self._paths = {test.partition("::")[0] for test in self._wanted}
            self._ways = {str(folder) for path in self._paths for folder in PurePosixPath(path).parents}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        name = self._names.of_path(collection_path)
        if self._wanted is None or collection_path.name == "__init__.py" or name in self._ways:
            return None
        return True if self._paths.isdisjoint(_holders(name)) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """A module that hung or crashed on import is not imported again."""
        if self._done and isinstance(collector, pytest.File) and self._names.of(collector) in self._done:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        self._names.remember(items)
        yield
        if self._wanted is not None:
            items[:] = self._chosen(items, self._wanted)
        if self._done:
            items[:] = [item for item in items if self._names.of(item) not in self._done]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """In `pytest unit && pytest slow`, the first may hold none of the chosen tests."""
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (self._wanted or self._done):
            session.exitstatus = pytest.ExitCode.OK

    def _chosen(self, items: list[pytest.Item], wanted: dict[str, int]) -> list[pytest.Item]:
        present = {self._names.of(item) for item in items}
        # A case whose id changes from run to run is reached through its function.
        ranks = {test.partition("[")[0]: rank for test, rank in wanted.items() if test not in present}
        ranks.update(wanted)
        chosen = []
        for item in items:
            rank = next((ranks[name] for name in _holders(self._names.of(item)) if name in ranks), None)
            if rank is not None:
                chosen.append((rank, item))
        if self._in_order:
            chosen.sort(key=lambda pair: pair[0])
        return [item for _, item in chosen]


def _holders(test: str) -> Iterator[str]:
    """The id itself, then its function, classes, file and folders."""
    yield test
    path, separator, rest = test.partition("::")
    name = path + separator + rest.partition("[")[0]
    while "::" in name:
        yield name
        name = name.rpartition("::")[0]
    yield path
    yield from map(str, PurePosixPath(path).parents)
