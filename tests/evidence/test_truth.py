"""What a request says of a run, against what generated programs say of themselves.

Each program has a twin that keeps its own log through plain calls, with no tracer.
"""

import contextlib
import inspect
import logging
import random
import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from scripted import analysis, text_of

from debugloop.agent.evidence.locate import examine, weigh
from debugloop.agent.evidence.pack import pack
from debugloop.agent.frameworks.python.plugin.values import glimpse
from debugloop.agent.llm.prompts import Prompts
from debugloop.graphs import api

PROGRAMS = 80
VALUES = ["None", "n", "(n,)", "()", "set()", "{n}", "[n, 'a']", "{'k': n}", "frozenset()", "n + 1"]
ERRORS = ["ValueError", "KeyError", "OSError"]
HEAD = ["import contextlib, logging"]


def block(rng, callees, is_generator, depth):
    def inner():
        return [f"    {line}" for line in block(rng, callees, is_generator, depth - 1)]

    lines = []
    for _ in range(rng.randint(1, 2)):
        kinds = ["log", "end", *["call"] * 2 * bool(callees), *["yield"] * 2 * is_generator]
        match rng.choice(kinds + ["if", "if", "finally", "except", "with", "for"] * bool(depth)):
            case "log":
                lines.append("logging.getLogger('app').warning('at %s', n)")
            case "yield":
                lines.append(f"yield {rng.choice(VALUES)}")
            case "call":
                call = f"{(name := rng.choice(callees))}(n + {rng.randint(0, 2)})"
                lines.append(
                    f"seen = {rng.choice(['list', 'any'])}({call})" if name[0] == "g" else f"seen = {call}"
                )
            case "end":
                return [
                    *lines,
                    rng.choice([f"return {rng.choice(VALUES)}", f"raise {rng.choice(ERRORS)}(n)"]),
                ]
            case "if":
                lines += [f"if n % {rng.randint(2, 3)}:", *inner(), "else:", *inner()]
            case "finally":
                lines += ["try:", *inner(), "finally:", "    n = n + 0"]
            case "except":
                lines += ["try:", *inner(), f"except {rng.choice(ERRORS)}:"]
                lines += rng.choice([inner(), ["    raise"]])
            case "with":
                lines += [f"with contextlib.suppress({rng.choice(ERRORS)}):", *inner()]
            case "for":
                lines += ["for _ in range(2):", *inner()]
    return lines


def program(seed):
    rng, lines, names = random.Random(seed), list(HEAD), []
    for name in ("g1", "f2", "g3", "f4"):
        lines += [f"def {name}(n):", *(f"    {line}" for line in block(rng, names, name[0] == "g", 2))]
        lines += ["    yield n"] * (name[0] == "g")
        names.append(name)
    return lines


class Twin:
    def __init__(self, lines):
        self.lines, self.calls, self.names = set(), [], {"contextlib": contextlib, "logging": logging}
        logged = [
            re.sub(r"^( +)(?!else|except|finally| )", rf"\1ran({number})\n\1", line)
            for number, line in enumerate(lines, 1)
        ]
        self.names["ran"] = self.lines.add
        exec("\n".join(logged), self.names)
        for name in ("g1", "f2", "g3", "f4"):
            self.names[name] = self.logging(name, self.names[name])

    def logging(self, name, function):
        def call(n):
            try:
                result = function(n)
            except Exception as error:
                self.calls.append(f"{name}(n={n}) raised {type(error).__name__}")
                raise
            self.calls.append(f"{name}(n={n}) returned {result!r}")
            return result

        def generate(n):
            source, given = function(n), []
            try:
                while True:
                    given.append(repr(value := next(source)))
                    yield value
            except StopIteration as end:
                ending = "finished" if end.value is None else f"returned {end.value!r}"
            except GeneratorExit:
                source.close()
                ending = "was closed"
            except Exception as error:
                ending = f"raised {type(error).__name__}"
                raise
            finally:
                start = f"yielded {', '.join(given[:6] + ['...'] * (len(given) > 6))}, then " * bool(given)
                self.calls.append(f"{name}(n={n}) {start}{ending}".replace(") finished", ") yielded nothing"))

        return generate if inspect.isgeneratorfunction(function) else call

    def run(self, n):
        """The calls that `f4(n)` makes."""
        self.calls = []
        with contextlib.suppress(Exception):
            self.names["f4"](n)
        return self.calls


TEST = """
import contextlib
from p{seed} import f4

def test_it():
    with contextlib.suppress(Exception):
        f4(10)
    assert f4({n}) == "never"
"""


def test_what_is_rendered_agrees_with_the_programs_own_log(scene):
    programs = {seed: program(seed) for seed in range(PROGRAMS)}
    files = {f"p{seed}.py": "\n".join(lines) + "\n" for seed, lines in programs.items()}
    made = scene(files | {f"test_p{seed}.py": TEST.format(seed=seed, n=seed % 3) for seed in programs})
    failures, traced = examine(made.runner, made.run, made.targets, made.settings.trace_seconds)
    checked, prompts = Counter(), Prompts.load()
    for clues in failures:
        seed = int(re.search(r"\d+", clues.test)[0])
        twin = Twin(programs[seed])
        earlier, failing = twin.run(10), twin.run(seed % 3)
        evidence = weigh([clues], traced, "", made.masker)
        dossier = pack(
            made.workspace, evidence, {clues.test: clues.failure}, made.masker, tokens=4000, breadth=1
        )
        text = prompts.render("evidence", dossier=dossier)

        assert f"f4({seed % 3}) ==" in text
        for call, when in re.findall(r"(?m)^- ([fg]\d\(.*?)( \(earlier, at `f4\(10\)`\))?$", text):
            claim = re.escape(call).replace(r"an\ error", r"\w+").replace(r"\.\.\.", ".*")
            assert any(re.fullmatch(claim, each) for each in (earlier if when else failing)), text
            checked.update([*re.findall("returned|raised|yielded|closed", call), "earlier" * bool(when)])
        for line in re.findall(r"(\d+) `", " ".join(re.findall(r"(?m)^- not run:.*", text))):
            assert int(line) not in twin.lines, text
            checked["not run"] += 1
        for code in re.findall(r"(?m)^at \S+: (.*)", text):
            assert "logging" not in code, text
    kinds = "returned", "raised", "yielded", "closed", "earlier", "not run"
    assert min(checked[kind] for kind in kinds) > 1, checked


SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=3)


def containers(items):
    few = st.lists(items, max_size=3)
    plain = st.lists(SCALARS, max_size=3)
    return (
        few
        | few.map(tuple)
        | plain.map(set)
        | plain.map(frozenset)
        | st.dictionaries(SCALARS, items, max_size=3)
    )


@given(containers(SCALARS | containers(SCALARS)))
def test_a_small_value_reads_as_python_prints_it(value):
    assert glimpse(value) == repr(value)


def test_the_passing_turns_of_a_loop_are_not_the_failures(scene):
    test = "from app import half\ndef test_it():\n    for n in (2, 4, 5):\n        assert half(n) * 2 == n\n"
    made = scene({"app.py": "def half(n):\n    return n // 2\n", "test_app.py": test})
    assert made.evidence.suspects[0].calls == ["half(n=5) returned 2"]


def test_a_trace_that_broke_off_says_nothing_of_what_did_not_run(scene):
    code = "import sys\ndef work():\n    sys.settrace(None)\n    return 1\n"
    made = scene({"app.py": code, "test_app.py": "import app\ndef test_it(): assert app.work() == 2\n"})
    assert "work() was not seen to end" in made.text()
    assert "not run" not in made.text()


def test_an_inherited_test_is_not_mistaken_for_its_namesake(scene):
    made = scene(
        {
            "app.py": "def one():\n    return 2\n",
            "tests/base.py": "import app\nclass Base:\n    def test_it(self):\n"
            "        assert app.one() == 1\n",
            "tests/test_a.py": "from base import Base\nclass TestA(Base): pass\n"
            "class TestB:\n    def test_it(self):\n        assert 'innocent'\n",
        }
    )
    assert "def test_it(self):\n        assert app.one() == 1" in made.text()
    assert "innocent" not in made.text()


def test_a_killed_test_gets_the_stack_of_its_last_line(scene):
    code = "import os\ndef calm():\n    pass\ndef inner():\n    calm()\n    os.kill(os.getpid(), 9)\n"
    code += "def outer():\n    inner()\n"
    made = scene({"app.py": code, "test_app.py": "import app\ndef test_it(): app.outer()\n"})
    assert "at app.py:8: inner()\nat app.py:6: os.kill(os.getpid(), 9)\n" in made.text()
    assert made.ranking[0] == "inner"


def test_values_never_come_from_a_failure_that_a_neighbour_caused(project, server):
    tests = """
        import rates

        def test_rate():
            assert rates.rate("eur") == 2

        def test_rate_of_nothing():
            assert not rates.rate("usd")
            rates.TABLE.clear()
        """
    source = "TABLE = {'eur': 1, 'usd': 0}\n\ndef rate(name):\n    return TABLE[name]\n"
    server.script(analysis(handover="Unsure."))
    api.fix(project({"rates.py": source, "test_rates.py": tests}).path)
    request = text_of(server.requests[0])
    assert "rate(name='eur') returned 1" in request and "KeyError" not in request
