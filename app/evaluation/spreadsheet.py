"""One CSV row per attempt."""

import csv
import io

from ...agent.domain.text import printable
from ...agent.domain.usage import Usage
from ...agent.evaluation.summary import Evaluation, Result

_COLUMNS = [
    *(name for name in Result.model_fields if name not in ("usage", "reply_id", "replies_hash")),
    *Usage.model_fields,
]


def as_csv(evaluation: Evaluation) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for result in evaluation.results:
        values = result.model_dump() | result.usage.model_dump()
        writer.writerow(_cell(values[column]) for column in _COLUMNS)
    return text.getvalue()


def _cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
