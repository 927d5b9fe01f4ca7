"""Why a model's reply is sent back to it."""

from collections.abc import Sequence
from typing import NamedTuple

from .phrases import say


class Place(NamedTuple):
    """A line that an edit adds is counted in the new text, and one that it removes in the old."""

    file: str
    line: int


class EditRefusedError(Exception):
    """Nothing was changed. `rule` is also the name of the phrase that words it, and `fields` fill that in.

    A refusal of what an edit does has a place; one of the reply's form has none.
    """

    def __init__(self, rule: str, place: Place | None = None, /, **fields: object) -> None:
        super().__init__(rule, place)
        self.rule, self.place, self.fields = rule, place, fields

    def __str__(self) -> str:
        if not self.place:
            return say(self.rule, **self.fields)
        file, line = self.place
        reason = say(self.rule, **{"path": file, **self.fields})
        return say("refused_at", path=file, line=line, rule=self.rule, reason=reason)


class EditQuestionedError(EditRefusedError):
    """The edit may be right. It is taken if the model, told of these doubts, sends it again."""

    def __init__(self, doubts: Sequence[EditRefusedError]) -> None:
        super().__init__(doubts[0].rule, doubts[0].place)
        self.doubts = doubts

    def __str__(self) -> str:
        return say("question", doubts="\n".join(map(str, self.doubts)))
