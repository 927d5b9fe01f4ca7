"""Progress of a download or conversion: a bar on a terminal, a line for each fifth elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ..host.console import err


@contextmanager
def meter(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share that is done, from 0 to 1."""
    if err.is_terminal:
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
