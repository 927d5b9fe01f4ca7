"""Recording what unittest runs, under any runner that is built on its suites, Django's among them."""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
import time
import traceback
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from .channel import Channel
from .failures import clip, describe
from .origins import INLINE, code_of_owners, place_of

_PLAN = "DEBUGLOOP_PLAN"
_EVENTS = (
    *("startTest", "stopTest", "addSuccess", "addFailure", "addError", "addSkip", "addSubTest"),
    *("addExpectedFailure", "addUnexpectedSuccess"),
)
_FIXTURE = re.compile(r"(setUp|tearDown)\w+ \((.*)\)")


def install() -> None:
    loader: Any = unittest.loader
    run, failed_import = unittest.TestSuite.run, getattr(loader, "_make_failed_import_test", None)

    def outermost(suite: unittest.TestSuite, result: Any, debug: bool = False) -> Any:
        # Without the variable, a suite inside this one, or inside one of its tests, is its own.
        if "PYTEST_CURRENT_TEST" in os.environ or not (plan := os.environ.pop(_PLAN, "")):
            return run(suite, result, debug)
        os.environ["DEBUGLOOP_IN_TEST"] = "1"  # So is any other tool that a test starts.
        try:
            recorder = Recorder(json.loads(Path(plan).read_bytes()))
            recorder.watch(suite, result)
            run(suite, result, debug)
            recorder.finish()
            if not result.wasSuccessful():
                sys.exit = partial(recorder.exit_excused, sys.exit)
            return result
        finally:
            os.environ[_PLAN] = plan
            os.environ.pop("DEBUGLOOP_IN_TEST", None)
            for event in _EVENTS:
                vars(result).pop(event, None)

    def keeping_the_error(make: Any, *arguments: Any) -> Any:
        suite, message = make(*arguments)
        for test in suite:
            test.import_error = sys.exc_info()[1]
        return suite, message

    setattr(unittest.TestSuite, "run", outermost)  # noqa: B010
    if failed_import:  # Without it, the error is known only as text.
        loader._make_failed_import_test = partial(keeping_the_error, failed_import)


class Recorder(Channel):
    """It has a method for each of the result's, and hears of everything first."""

    def __init__(self, plan: dict[str, Any]) -> None:
        callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
        is_django = "django.test.runner" in callers
        super().__init__(plan, "django" if is_django else "unittest")
        self._tests: dict[str, Any] = {}
        self._case: dict[str, Any] = {}
        self._namesakes: Counter[str] = Counter()
        self._tracing, self._tracer = ExitStack(), None
        if plan["probe"]:
            from .tracing import Tracer

            self._tracer = Tracer(Path(plan["probe"]))

    def watch(self, suite: Any, result: Any) -> None:
        self.begin()
        self._choose(suite)
        self._tests = {_id_of(test): test for test in _tests_in(suite)}
        self.write("collected", ids=list(self._tests))
        classes = {type(test) for test in self._tests.values() if not _is_stand_in(test)}
        modules = {sys.modules.get(each.__module__) for each in classes}
        methods = (getattr(type(test), _method_of(test), None) for test in self._tests.values())
        self.record_code(
            [*code_of_owners(classes | modules), *(at for each in methods for at in place_of(each))]
        )
        self.record_code((file, INLINE) for each in modules if (file := getattr(each, "__file__", None)))
        result.failfast = False
        for event in filter(partial(hasattr, result), _EVENTS):
            setattr(result, event, partial(self._relay, getattr(self, event), getattr(result, event)))
        if "django.test.client" in sys.modules:
            sys.modules["django.core.signals"].request_started.connect(self._note_request, weak=False)

    def exit_excused(self, leave: Callable[[Any], NoReturn], status: Any = None) -> NoReturn:
        """The failures are recorded, so whatever comes after the tests can run too."""
        if status == 1:
            self.write("excused")
        leave(0 if status == 1 else status)

    @staticmethod
    def _relay(ours: Any, theirs: Any, *arguments: Any) -> Any:
        ours(*arguments)
        return theirs(*arguments)

    def _choose(self, suite: Any) -> None:
        only, done = self._plan["only"], set(self._plan["done"])
        ranks = {name: rank for rank, name in enumerate(only or ())}

        def rank(test: Any) -> int | None:
            parts = _id_of(test).split(".")
            holders = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
            return 0 if only is None else next((ranks[name] for name in holders if name in ranks), None)

        def prune(parent: Any) -> bool:
            if not isinstance(parent, unittest.BaseTestSuite):
                return rank(parent) is not None and _id_of(parent) not in done
            vars(parent)["_tests"] = [each for each in parent if prune(each)]
            return bool(parent._tests)

        prune(suite)
        if self._plan["in_order"]:
            suite._tests = sorted(_tests_in(suite), key=lambda test: rank(test) or 0)

    def startTest(self, test: Any) -> None:
        self._case = {"id": _id_of(test), "status": "skipped", "subtests": {}, "seconds": time.perf_counter()}
        self._request: dict[str, Any] = {}
        self._namesakes.clear()
        self.write("start", id=self._case["id"], file=self._file_of(test))
        if self._tracer:
            self._tracer.begin(self._case["id"], _method_of(test))
            self._tracing.enter_context(self._tracer.tracing())

    def stopTest(self, test: Any) -> None:
        self._tracing.close()
        if self._tracer:
            self._tracer.end()
        if case := self._case:
            case["seconds"] = max(0, round(time.perf_counter() - case["seconds"], 4))
            self.write("result", **case, file=self._file_of(test))
        self._case = {}

    def addSuccess(self, test: Any) -> None:
        self._case["status"] = "passed"

    def addError(self, test: Any, error: Any) -> None:
        if self._tracer:
            self._tracer.fail(error[2])
        failure = describe(getattr(test, "import_error", None) or error[1])
        self._settle(test, "failed", failure | ({"kind": "collection"} if _is_stand_in(test) else {}))

    addFailure = addError

    def addSkip(self, test: Any, reason: str) -> None:
        if hasattr(test, "test_case"):
            self._note_subtest(test, "skipped")
        else:
            self._settle(test, "skipped", None)

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        self._note_subtest(subtest, "failed" if error else "passed")
        if error:
            is_first = "failure" not in self._case
            self.addError(test, error)
            if is_first:
                self._case["failure"]["message"] += f"\n{_description_of(subtest)}"
        elif self._case["status"] == "skipped":
            self._case["status"] = "passed"

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self._settle(test, "skipped", None)

    def addUnexpectedSuccess(self, test: Any) -> None:
        said = "it passes, but has the mark unittest.expectedFailure"
        self._settle(test, "failed", {"type": "UnexpectedPass", "message": said, "frames": [], "text": said})

    def _note_subtest(self, subtest: Any, status: str) -> None:
        name = _description_of(subtest)
        self._namesakes[name] += 1
        self._case["subtests"][f"{name} #{number}" if (number := self._namesakes[name]) > 1 else name] = (
            status
        )

    def _settle(self, test: Any, status: str, failure: dict[str, Any] | None) -> None:
        if self._case:
            if self._case["status"] != "failed":
                self._case.update(status=status, **({"failure": failure | self._request} if failure else {}))
            return
        # What befalls a class or a module as a whole befalls each of its tests.
        fixture = _FIXTURE.fullmatch(test.id())
        owner = _without_main(fixture[2] if fixture else test.id())
        names = [name for name in self._tests if f"{name}.".startswith(f"{owner}.")]
        for name in names[-1:] if fixture and fixture[1] == "tearDown" else names:
            self.write(
                "result", id=name, status=status, failure=failure, file=self._file_of(self._tests[name])
            )

    def _note_request(self, environ: Any = None, **_: Any) -> None:
        """A test reaches a view by its URL, so nothing in its code or its stack names the view."""
        with suppress(Exception):
            view = sys.modules["django.urls"].resolve(environ["PATH_INFO"]).func
            method = environ["REQUEST_METHOD"].lower()
            if owner := getattr(view, "view_class", None) or getattr(view, "cls", None):
                handlers = [getattr(owner, getattr(view, "actions", {}).get(method, method), None)]
                handlers += filter(inspect.isfunction, vars(owner).values())
                view = next(each for each in handlers if each and self._is_ours(each))
            code = inspect.unwrap(view).__code__
            self._request = {"entry": [code.co_filename, code.co_firstlineno, code.co_name]}

    def _is_ours(self, function: Any) -> bool:
        file = inspect.unwrap(function).__code__.co_filename
        return bool(file.startswith(self._plan["root"]) and "site-packages" not in file)

    def _file_of(self, test: Any) -> str:
        if not _is_stand_in(test):
            return self.name_of(getattr(sys.modules.get(type(test).__module__), "__file__", None) or ".")
        files = (Path(entry, *_method_of(test).split(".")).with_suffix(".py") for entry in sys.path)
        return next((self.name_of(str(file)) for file in files if file.is_file()), "")


def _tests_in(suite: Any) -> Iterator[Any]:
    for each in suite:
        yield from _tests_in(each) if isinstance(each, unittest.BaseTestSuite) else [each]


def _is_stand_in(test: Any) -> bool:
    """The loader makes one for a module that cannot be imported, or that is skipped."""
    return type(test).__module__ == "unittest.loader"


def _description_of(subtest: Any) -> str:
    return clip(subtest.id().removeprefix(subtest.test_case.id()).strip(), 200)


def _method_of(test: Any) -> str:
    return str(getattr(test, "_testMethodName", ""))


def _id_of(test: Any) -> str:
    return _method_of(test) if _is_stand_in(test) else _without_main(test.id())


def _without_main(name: str) -> str:
    return re.sub(r"^__main__\b", lambda _: Path(sys.argv[0]).stem, name)
