"""Reading the basis of a result in format version 1, which did not say what the user had chosen."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from .basis import Basis
from .variants import Variant


def basis_of_version_1(values: dict[str, Any], variant: Variant) -> Basis:
    """It had one hash for the user's prompts and the shipped ones together."""
    stored = values.get("prompts")
    is_unchanged = stored in (variant.prompts_hash, _hash_then(variant))
    prompts = {"prompts": variant.prompts_identity if is_unchanged else stored, "prompts_hash": stored}
    return Basis.divided({"bug": ""} | values | prompts, _shipped()["defaults"], release="")


def _hash_then(variant: Variant) -> str:
    """What the last release that wrote version 1 would make of the variant as it is now."""
    then = _shipped()
    if (own := variant.own_prompts) is None:
        return str(then["hashes"].get(variant.prompts_identity))
    phrases = {key: text for key, text in own.phrases.items() if text != then["phrases"].get(key)}
    return replace(own, sources=then["templates"] | own.sources, phrases=phrases).hash


@cache
def _shipped() -> Any:
    return json.loads(Path(__file__).with_name("shipped-0.3.0.json").read_bytes())
