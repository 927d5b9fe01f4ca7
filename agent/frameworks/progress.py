"""The line that tells a person how far a long run has come, and which test it is in."""

from collections.abc import Sequence

from ..domain.text import counted, headline, listed
from .base import Framework
from .events import Recording


def progress_line(recording: Recording, frameworks: Sequence[Framework], seconds: float, usual: float) -> str:
    """`usual` is how long such a run takes, or 0. The test that has been running longest comes first."""
    processes = sorted(recording.processes.values(), key=lambda each: each.since)
    running = [each.running for each in processes if each.running]
    running += [recording.sanitizer.test_id(test) for each in frameworks for test in each.running(recording)]
    done, total = len(recording.results), len(recording.collected)
    parts = (
        f"{done} of {counted(total, 'test')}" * bool(total),
        f"running for {seconds:.0f} s" + f" of about {usual:.0f}" * bool(usual),
        f"now in {listed([headline(test, 200) for test in running], 2)}" * bool(running),
    )
    return ", ".join(filter(None, parts))
