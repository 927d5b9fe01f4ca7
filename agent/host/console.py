"""The one console on stderr. Progress displays share it, so that they never draw over each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_meter(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, or a line for each fifth. Yields a function that takes the share done, 0 to 1."""
    if err.is_terminal:
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        columns = TextColumn(label, markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        with Progress(*columns, console=err, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=1)
            yield lambda share: bar.update(task, completed=share)
        return

    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        if (fifths := int(5 * share)) > shown:
            shown = fifths
            err.print(f"{label}: {20 * fifths}%")

    yield show
