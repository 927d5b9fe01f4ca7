"""Making what a run printed fit to store and to show: bounded, masked and free of the copy's path."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ..domain.differences import difference, shortened, sides_in
from ..domain.results import INPUT_LIMIT, MESSAGE_LIMIT, TEXT_LIMIT, Failure, Frame
from ..domain.text import clip, first_lines, printable
from ..host.files import is_environment
from ..host.masking import Masker
from ..host.relocation import Relocation

RawFrame = tuple[str, int, str]
"""A path, a line number and a function."""

_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d+) in (.+)$', re.MULTILINE)
_FRAMEWORK = re.compile(r"^<|/(?:_pytest|pytest|pluggy|xdist|execnet|unittest|debugloop_plugin)/|/runpy\.py$")


class Sanitizer:
    def __init__(self, root: Path, restore: Relocation, masker: Masker) -> None:
        self.root, self._masker, self._restore = root, masker, restore
        self._place = cache(self._look_up)
        self.test_id = cache(masker.mask_parameters)

    def text(self, raw: str, limit: int | None = None) -> str:
        text = self._masker.mask(printable(self._restore(raw.replace(f"{self.root}/", ""))))
        return text if limit is None else clip(text, limit)

    def frame(self, path: str, line: int, function: str = "") -> Frame:
        file, in_project = self._place(path)
        return Frame(file=file, line=line, function=function, in_project=in_project)

    def frames(self, raw: Iterable[RawFrame]) -> list[Frame]:
        return [self.frame(*each) for each in raw]

    def failure(self, raw: Failure, compared: Sequence[tuple[str, str]] = ()) -> Failure:
        """`compared` are the two values, with their names, if the runner gives them by themselves."""
        message = self.text(raw.message)
        sides = [(name, self.text(value.replace("\r", "\\r"))) for name, value in compared] or sides_in(
            message
        )
        return raw.model_copy(
            update={
                "message": shortened(message, MESSAGE_LIMIT),
                "text": self.text(raw.text, TEXT_LIMIT),
                "difference": first_lines(difference(sides), MESSAGE_LIMIT),
                "inputs": [self.text(each)[:INPUT_LIMIT] for each in raw.inputs],
            }
        )

    def dumped_frames(self, dump: str) -> list[Frame]:
        """The main thread's frames in the first dump that Python's faulthandler wrote."""
        threads = re.findall(r"\(most recent call first\):\n((?:  .*\n)+)", dump)
        stacks = [
            self.frames(
                (path, int(line), function)
                for path, line, function in reversed(_DUMPED_FRAME.findall(thread))
                if not _FRAMEWORK.search(path)
            )
            for thread in threads
        ]
        # The main thread is printed last, but in a worker process it may be another that runs the test.
        frames = next((stack for stack in reversed(stacks) if any(f.in_project for f in stack)), [])
        while frames and not frames[0].in_project:
            del frames[0]
        return frames

    def _look_up(self, path: str) -> tuple[str, bool]:
        real = Path(os.path.realpath(self.root / path))
        if real.is_relative_to(self.root):
            file = real.relative_to(self.root)
            if not any(is_environment(self.root / folder) for folder in file.parents[:-1]):
                return printable(file.as_posix()), True
        return printable(self._restore(path)), False
