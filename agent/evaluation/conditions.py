"""What a result depends on. Results are mixed across an upgrade, but never across a change of the user's."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from ..domain.text import headline
from ..host.masking import Masker
from ..host.settings import Settings
from .suite import Case
from .variants import Variant

# These change how a run is reached or billed, not what it finds.
_NO_BEARING = {
    "api_key_env",
    "cached_input_price",
    "input_price",
    "max_unpriced_tokens",
    "output_price",
    "provider",
    "request_timeout",
    "tracing",
}
# Nor do the sandbox's settings: a test that it hinders is a set-up error, which is tried again.
_ISOLATION = "sandbox"
_FILES = "files"


class Conditions(BaseModel):
    release: str
    chosen: dict[str, Any]
    """The user's own prompts, and what the settings and the case say that is not the default."""
    shipped: dict[str, Any]
    """The rest, which came with the release."""

    @classmethod
    def of(cls, case: Case, files: str, variant: Variant, settings: Settings) -> Self:
        """`files` stands for the content of those that the case is made from."""
        # An endpoint may move, as long as a name says which model answers there.
        left_out = _NO_BEARING | ({"base_url"} if settings.model else set())
        values = {key: value for key, value in settings if key not in left_out}
        values = {key: value for key, value in values.items() if not key.startswith(_ISOLATION)}
        values |= case.model_dump(exclude={"id", "repo", "worker_setup", "test_cmd", "group"})
        values |= {_FILES: files, "prompts": variant.prompts_identity, "prompts_hash": variant.prompts_hash}
        return cls.divided(values, _defaults(), _release())

    @classmethod
    def divided(cls, values: Mapping[str, Any], defaults: Mapping[str, Any], release: str) -> Self:
        # By their look alone: a secret that the project comes to know must not change them.
        masker = Masker()
        values = masker.mask_all(dict(values), masker.mask_report)
        # The hash of all prompts follows the user's too, but a change to those shows under `prompts`.
        defaults = {**defaults, "prompts_hash": values["prompts_hash"]}
        shipped = {key: value for key, value in values.items() if key in defaults and value == defaults[key]}
        chosen = {key: value for key, value in values.items() if key not in shipped}
        return cls(release=release, chosen=chosen, shipped=shipped)

    def changes_since(self, earlier: "Conditions", *, only_of_case: bool = False) -> list[str]:
        """The user's, in words. Within one release, only the user can have changed what was shipped."""
        before, after = earlier.shipped | earlier.chosen, self.shipped | self.chosen
        keys = earlier.chosen.keys() | self.chosen.keys()
        if self.release == earlier.release:
            keys |= before.keys()
        if only_of_case:
            keys &= Case.model_fields.keys() - {"test_cmd"}
        is_edited = _FILES in before and before[_FILES] != after[_FILES]  # Formats 1 and 2 did not note them.
        return ["its files were edited"] * is_edited + [
            f"{key} was {headline(repr(before.get(key)), 40)}, is {headline(repr(after[key]), 40)}"
            for key in sorted(keys & after.keys() - {_FILES})
            if before.get(key) != after[key]
        ]


@cache
def _defaults() -> dict[str, Any]:
    return dict(Settings()) | {key: field.default for key, field in Case.model_fields.items()}


@cache
def _release() -> str:
    return version("debugloop")


def conditions_of_version_1(values: dict[str, Any], variant: Variant) -> Conditions:
    """Format version 1 did not say what the user had chosen, and hashed their prompts together with ours.

    A stored hash becomes the variant's identity if a release that wrote this format would give the variant,
    as it is now, that hash. Otherwise the user has changed the variant.
    """
    stored, shipped = values.get("prompts"), _shipped_with_version_1()
    is_unchanged = any(_hash_under(release, variant) == stored for release in shipped["prompts"].values())
    prompts = {"prompts": variant.prompts_identity if is_unchanged else stored, "prompts_hash": stored}
    return Conditions.divided({"bug": ""} | values | prompts, shipped["defaults"], release="")


def _hash_under(release: dict[str, dict[str, str]], variant: Variant) -> str:
    if (own := variant.own_prompts) is None:
        return release["hashes"].get(variant.prompts_identity, "")
    phrases = {key: text for key, text in own.phrases.items() if text != release["phrases"].get(key)}
    return replace(own, sources=release["templates"] | own.sources, phrases=phrases).hash


@cache
def _shipped_with_version_1() -> Any:
    """The default settings and, by release, the prompts that went into the hash of a user's variant."""
    return json.loads(Path(__file__).with_name("version-1.json").read_bytes())
