"""Where a patch is: its files, and the definitions in them that it changes."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..domain.change import Hunk
from ..domain.ending import Place
from ..domain.file_names import is_generated, is_test_file
from ..domain.lines import is_comment
from ..errors import UsageError
from ..host.files import MEGABYTE, read_bytes
from ..languages.outline import IDENTIFIER, UNNAMED
from ..languages.registry import language_of
from ..workspace.patches import PatchConflictError, before_and_after, hunks_between, paths_in, split_patch

FILE_LIMIT = 2 * MEGABYTE
FILES_READ = 30


def places_in(
    patch: bytes, root: Path, prefix: str, explanation: str = "", edited: Collection[str] = ()
) -> list[Place]:
    """The likeliest to hold the cause first. The files under `root` may have the patch or lack it.

    The patch has `prefix` before their paths. `explanation` is of the cause, and `edited` are the
    files that were edited to mend it.
    """
    places = []
    for number, part in enumerate(split_patch(patch)):
        for path in paths_in(part, prefix):
            found = []
            with suppress(PatchConflictError, UsageError, OSError):
                found = _in_file(path, part, prefix, root / path) if number < FILES_READ else []
            places += found or [Place(file=path)]
    named = set(IDENTIFIER.findall(explanation))

    def likelihood(place: Place) -> tuple[int, ...]:
        return (
            not (is_test_file(place.file) or is_generated(place.file)),
            place.file in edited,
            place.name.rpartition(".")[2] in named,
            Path(place.file).name in explanation,
            language_of(place.file).is_source,
            bool(place.name),
            place.fate == "changed",
            len(place.lines),
        )

    return sorted(places, key=likelihood, reverse=True)


def as_wholes(places: list[Place], files: Collection[str]) -> list[Place]:
    """These files come last, and without their definitions, none of which is at fault."""
    wholes = {at.file: Place(file=at.file) if at.name else at for at in places if at.file in files}
    return [*(place for place in places if place.file not in wholes), *wholes.values()]


def _in_file(path: str, part: bytes, prefix: str, file: Path) -> list[Place]:
    now = read_bytes(file, FILE_LIMIT) if file.is_file() else None
    old, new = before_and_after(part, prefix, lambda _: now)[path]
    if old is None or new is None:
        return [Place(file=path, fate="added" if old is None else "removed")]
    before, after = _names(path, old), _names(path, new)
    hunks = list(hunks_between(old, new))
    touched = [each for hunk in hunks for each in _touched(hunk, before, after)]
    lines: dict[str, list[int]] = {}
    # Blank lines and loose comments count only if nothing else changed.
    for name, line in touched or [("", hunk.old.start + 1) for hunk in hunks]:
        lines.setdefault(name, []).append(line)
    was, remains = {"", *before.values()}, {"", *after.values()}
    return [
        Place(
            file=path,
            name=name,
            lines=sorted(set(numbers)),
            fate="added" if name not in was else "changed" if name in remains else "removed",
        )
        for name, numbers in lines.items()
    ]


def _touched(hunk: Hunk, before: dict[int, str], after: dict[int, str]) -> list[tuple[str, int]]:
    """Each definition, with a line of the old file."""
    gone = [(before[at], at + 1) for at in hunk.old if at in before]
    come = [(after[at], hunk.old.start + 1) for at in hunk.new if at in after]
    return gone + [each for each in come if each[0] not in dict(gone)]


def _names(path: str, data: bytes) -> dict[int, str]:
    """For each line but blank ones and loose comments, from 0, the definition that holds it, if any."""
    outline = language_of(path).outline(path, data.decode(errors="replace"))
    units = {at: outline.unit_at(at + 1) for at, line in enumerate(outline.lines) if line.strip()}
    return {
        at: unit.name if unit and outline.is_parsed and UNNAMED not in unit.name else ""
        for at, unit in units.items()
        if unit or not is_comment(outline.lines[at])
    }
