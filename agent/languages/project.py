"""A project's files, as much of them as it takes to follow an import."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache


class Project:
    """`text` gives None for a file that cannot be read."""

    def __init__(self, files: Iterable[str], text: Callable[[str], str | None]) -> None:
        self.files, self.text = frozenset(files), lru_cache(maxsize=256)(text)

    def ending_in(self, tail: str) -> list[str]:
        """The files whose last path components are these, shortest first."""
        named = self._by_name.get(tail.rpartition("/")[2], [])
        return [file for file in named if f"/{file}".endswith(f"/{tail}")]

    def inside(self, folder: str) -> list[str]:
        """The files directly in this folder; the project's own is `.`."""
        return self._by_folder.get(folder, [])

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in sorted(self.files):
            found[file.rpartition("/")[0] or "."].append(file)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for file in sorted(self.files, key=lambda file: (len(file), file)):
            named[file.rpartition("/")[2]].append(file)
        return named
