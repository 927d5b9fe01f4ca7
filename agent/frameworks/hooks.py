"""Doing without our hook into a runner, when the runner has changed under it."""

from ..host.process import Execution
from .base import RunPlan
from .events import Recording


class Hook:
    """A run in which it threw is made again without it, and the runner's own report is read.

    So is one for which it cannot account, but only once, since the project may be at fault. Only a hook that
    has never worked stays off: the project's code must not be able to weaken later runs.
    """

    def __init__(self, runner: str) -> None:
        self._runner = runner
        self._has_worked = self._has_thrown = self._was_doubted = self.is_broken = False
        self._off_for: RunPlan | None = None

    def is_on(self, plan: RunPlan) -> bool:
        return not (self.is_broken or plan is self._off_for)

    def review(
        self, plan: RunPlan, execution: Execution, recording: Recording, *, was_due: bool, threw: bool
    ) -> None:
        """Call it once the runner's own report is read. `was_due` says that the runner was seen to start."""
        if not self.is_on(plan):
            self._review_without(recording)
            return
        own = [each for each in recording.processes.values() if each.framework == self._runner]
        is_whole = bool(own) and all(each.finished for each in own)
        has_results = any(each.has_results for each in own)
        is_cut = execution.status is None or any(each.running for each in own)
        if not (own or was_due):
            return
        if threw:
            self._has_thrown, self._off_for, recording.must_repeat = True, plan, True
        elif is_whole and (has_results or plan.only is not None):
            self._has_worked |= has_results
        elif not (is_cut or self._has_worked or self._was_doubted):
            self._was_doubted, self._off_for, recording.must_repeat = True, plan, True

    def _review_without(self, recording: Recording) -> None:
        if self.is_broken or self._has_thrown or self._runner in recording.frameworks:
            self.is_broken = not self._has_worked
            recording.unhooked.add(self._runner)
        else:  # The runner says no more than the hook did.
            self._off_for, recording.must_repeat = None, True
