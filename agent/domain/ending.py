"""What is said of a patch that passes: why it was needed, and where else its cause may be at work."""

from typing import Literal

from pydantic import BaseModel

Kinship = Literal["copy", "override", "caller", "reader"]

_RELATIONS: dict[Kinship, str] = {
    "copy": "has a line like one changed in {}",
    "override": "is a sibling of {}",
    "caller": "also calls {}",
    "reader": "also reads {}",
}


class Conclusion(BaseModel):
    """The model's record of a fix."""

    category: str = "Unclassified"
    explanation: str
    risk: str = ""
    subject: str = ""
    short_term: list[str] = []
    long_term: list[str] = []
    monitoring: list[str] = []


class Kindred(BaseModel):
    """A place that resembles, or leans on, what a patch changed. It need not be faulty."""

    file: str
    line: int
    function: str
    kind: Kinship
    of: str
    """The function or table through which it is akin to the patch."""
    code: str = ""
    """As masked text."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.function} {_RELATIONS[self.kind].format(self.of)}"


class Place(BaseModel):
    """A definition that a patch changes, or a file where it changes none."""

    file: str
    name: str = ""
    fate: Literal["changed", "added", "removed"] = "changed"
    lines: list[int] = []
    """In the file as it was before the patch."""
