"""Jest. Its part inside Node is reporters/jest.cjs."""

import re

from ...domain.results import Failure
from ...host.process import Execution
from ..base import RunPlan
from ..events import Recording
from .framework import NodeFramework

_THRESHOLD = re.compile(r'Jest: ("[^"\n]+" coverage threshold for \w+) .*not met.*')


class Jest(NodeFramework):
    name = "jest"

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        super().read(plan, execution, recording)
        for missed in _THRESHOLD.finditer(execution.output) if self.name in recording.frameworks else ():
            failure = self.suite.sanitizer.failure(Failure(type="CoverageTooLow", message=missed[0]))
            recording.add_stray(self.suite.sanitizer.text(missed[1]), failure)
