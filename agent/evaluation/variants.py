"""A variant: a set of prompts, with the model and loop settings that go with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..host.files import read_toml
from ..host.secrets.known import project_masker
from ..host.settings import Settings
from ..llm.endpoint import choose_model
from ..llm.prompts import Prompts, shipped_variants

VARIANT_LIMIT = 20

# Variants are compared on the same tests, under the isolation that the user chose.
_NOT_FOR_VARIANTS = frozenset(
    {
        "test_cmd",
        "format_cmd",
        "lint_cmd",
        "python",
        "junit",
        "pass_env",
        "sandbox",
        "sandbox_network",
        "sandbox_read",
        "wrapper",
        "tracing",
    }
)


@dataclass(frozen=True)
class Variant:
    name: str
    prompts_hash: str
    settings: Settings
    own: dict[str, Any]
    """What its variant.toml sets, masked for showing."""
    own_prompts: Prompts | None = None
    """What its folder holds, without what it takes from `default`. None if its prompts are shipped ones."""

    @property
    def prompts_identity(self) -> str:
        """Unlike `prompts_hash`, the same in every release."""
        return self.own_prompts.hash if self.own_prompts else self.settings.prompts or "default"

    def with_its_model(self) -> "Variant":
        """With the model named that this machine's keys would choose. UsageError if there is none."""
        return replace(self, settings=self.settings.changed(model=choose_model(self.settings)))


def load_variants(arguments: Sequence[str], settings: Settings) -> list[Variant]:
    """One variant per name or folder, each with a name of its own. Its variant.toml overrides `settings`."""
    if len(arguments) > VARIANT_LIMIT:
        raise UsageError(f"at most {VARIANT_LIMIT} variants can be compared at once")
    variants = []
    seen: Counter[str] = Counter()
    for argument in arguments or [settings.prompts or "default"]:
        variant = _load(argument, settings)
        name = variant.name
        while seen[name]:
            seen[variant.name] += 1
            name = f"{variant.name}-{seen[variant.name]}"
        seen[name] += 1
        variants.append(replace(variant, name=name))
    return variants


def _load(argument: str, settings: Settings) -> Variant:
    prompts = Prompts.load(argument)
    name = prompts.name
    if _is_shipped(argument):
        return Variant(name, prompts.hash, settings.changed(prompts=name), {})
    folder = Path(argument).expanduser().resolve()
    file = folder / "variant.toml"
    own = read_toml(file) if file.exists() else {}
    has_templates = any(
        (folder / template).exists() for template in [*prompts.sources, "prompts.toml", "phrases.toml"]
    )
    if not has_templates and not file.exists():
        raise UsageError(f"{folder} is no variant: it holds neither a template nor a variant.toml")
    if refused := sorted(_NOT_FOR_VARIANTS & own.keys()):
        raise UsageError(f"{file} may not set {', '.join(refused)}: all variants run the same tests alike")
    settings = settings.changed(str(file), **({"prompts": str(folder)} | own))
    if "prompts" in own:
        if has_templates:
            raise UsageError(f"{file} names other prompts, so the templates beside it would not be used")
        if not _is_shipped(settings.prompts):
            settings = settings.changed(prompts=str((folder / settings.prompts).resolve()))
        prompts = Prompts.load(settings.prompts)
    own_prompts = None if _is_shipped(settings.prompts) else _held_by(Path(settings.prompts), prompts)
    return Variant(name, prompts.hash, settings, project_masker(folder, settings).mask_all(own), own_prompts)


def _held_by(folder: Path, prompts: Prompts) -> Prompts:
    sources = {file: text for file, text in prompts.sources.items() if (folder / file).exists()}
    phrases = read_toml(file) if (file := folder / "phrases.toml").exists() else {}
    return replace(prompts, sources=sources, phrases=phrases)


def _is_shipped(argument: str) -> bool:
    return not argument or argument in shipped_variants()
