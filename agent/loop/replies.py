"""The JSON that the model is asked for. Reading is lenient: only the main field must be there."""

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from ..evidence.model import Request


class Analysis(BaseModel):
    # The evidence comes first so that a model reasons before it commits to a theory.
    evidence: str = ""
    theory: str
    title: str = ""
    related_to_change: bool = True
    still_valid: bool = True
    confidence: float = Field(default=0.5, allow_inf_nan=False)
    requests: list[Request] = []
    handover: str = ""

    @field_validator("confidence")
    @classmethod
    def _as_fraction(cls, value: float) -> float:
        """Models also answer out of 10 or 100."""
        scale = 1 if value <= 1 else 10 if value <= 10 else 100
        return min(1.0, max(0.0, value / scale))

    @field_validator("handover", mode="before")
    @classmethod
    def _no_means_no(cls, value: object) -> object:
        declined = str(value).strip(" .").lower() in ("none", "null", "no", "false", "n/a")
        return "" if declined else value

    @field_validator("requests", "evidence", "title", "related_to_change", "still_valid", mode="before")
    @classmethod
    def _null_means_default(cls, value: object, info: ValidationInfo) -> object:
        return cls.model_fields[str(info.field_name)].default if value is None else value


class Conclusion(BaseModel):
    category: str = "Unclassified"
    explanation: str
    risk: str = ""
    short_term: list[str] = []
    long_term: list[str] = []
    monitoring: list[str] = []


class Sentence(BaseModel):
    """All that a small model is asked for, in place of either of the above."""

    cause: str = Field(json_schema_extra={"maxLength": 240})
