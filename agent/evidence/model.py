"""The evidence that a session keeps, and what a model may ask for."""

from typing import Literal

from pydantic import BaseModel


class Suspect(BaseModel):
    """A function, or a statement at module or class level, that may hold the fault."""

    file: str
    function: str
    """A qualified name such as `Cart.total`."""
    start_line: int
    end_line: int
    score: float = 0
    reasons: list[str] = []


class Evidence(BaseModel):
    suspects: list[Suspect] = []
    """Best first."""


class Request(BaseModel):
    """Something that the model wants to see. Every field is required, as strict schemas demand."""

    kind: Literal["definition", "lines", "search", "values"]
    target: str
    """A name; `file:first-last`; the text to find; or `file:line name, name`."""


class Finding(BaseModel):
    """The answer to a request: bounded, masked text."""

    request: Request
    text: str
