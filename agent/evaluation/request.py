"""What a caller asks to have evaluated."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import UsageError
from ..session.store import new_id
from ..settings import Settings, load_settings
from ..text import problems_in
from .ledger import Ledger
from .plan import Plan
from .suite import Suite
from .variants import load_variants


class Request(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    suite: str = "example"
    variants: list[str] = []
    repeats: int = Field(default=1, ge=1, le=100)
    cases: list[str] = []
    """Ids; empty means all."""
    out: Path | None = None
    max_cost: float | None = Field(default=None, ge=0)
    """For the whole run; each attempt also has the cap of its settings."""
    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: str = ""
    worker_setup: str = ""
    repo: Path = Path()
    """The project whose settings apply, and whose dashboard lists the evaluation."""
    settings: Settings | None = None

    @staticmethod
    def checked(**values: Any) -> "Request":
        try:
            return Request(**values)
        except ValidationError as error:
            raise UsageError(f"bad argument: {problems_in(error)}") from error

    def ledger(self) -> Ledger:
        """Validate suite, variants and earlier results, without writing anything or calling a model."""
        suite = Suite.load(self.suite).only(self.cases)
        variants = load_variants(self.variants, self.settings or load_settings(self.repo))
        if not self.scheduler:
            variants = [variant.with_its_model() for variant in variants]
        out = self.out or self.repo / ".debugloop" / "evals" / new_id()
        return Ledger(out.expanduser().resolve(), Plan.of(suite, variants, self.repeats))
