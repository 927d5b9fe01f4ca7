"""How often a test fails by chance, and how many passes show that it no longer does."""

from pydantic import BaseModel


class FlakyTarget(BaseModel):
    """One target that both passed and failed on the same code."""

    test: str
    failed_before: int
    runs_before: int
    runs_after: int = 0
    """How often in a row it passed with the patch."""
