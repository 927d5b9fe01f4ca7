"""A framework from outside the package needs the seam and nothing else."""

import re

import pytest
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.domain.results import Failure
from debugloop.agent.frameworks import registry
from debugloop.agent.frameworks.base import Framework
from debugloop.graphs import api

FILES = {
    "greet.sh": "case $1 in en) echo hullo;; fr) echo salut;; esac\n",
    "cases.toy": "en hello\nfr salut\n",
    "toy": 'while read given wanted; do echo "TOY $given $wanted $(sh greet.sh $given)"; done < cases.toy\n',
}


class Toy(Framework):
    name = "toy"

    @classmethod
    def detect(cls, workspace, interpreter, python):
        return "sh toy" if "cases.toy" in workspace.files() else None

    def read(self, plan, execution, recording):
        for given, wanted, got in re.findall(r"(?m)^TOY (\w+) (\w+) (.*)", execution.output):
            failure = None if got == wanted else Failure(type="Mismatch", message=f"{got} is not {wanted}")
            recording.add(f"cases.toy::{given}", "failed" if failure else "passed", failure)
            recording.heard_from(self.name)
        recording.test_code["cases.toy"].add("*")


@pytest.fixture
def registered():
    registry.register(Toy)
    yield
    registry.FRAMEWORKS.remove(Toy)


def test_a_toy_framework_fixes_a_bug(registered, project, server):
    server.script(analysis(), change("cases.toy", "en hello", "en hullo"))
    server.script(change("greet.sh", "hullo;; fr) echo salut", "hello;; fr) echo ciao"))
    server.script(analysis(), change("greet.sh", "hullo", "hello"), conclusion())
    result = api.fix(project(FILES).path)

    assert "cases.toy::en" in text_of(server.requests[0]) and "read-only" in text_of(server.requests[2])
    results = [each.test_result.compared_to_previous for each in result.session().iterations]
    assert (result.outcome, results) == ("resolved", ["regression", "passed"])
