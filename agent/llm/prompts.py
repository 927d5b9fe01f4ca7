"""Prompt variants: folders of templates, each holding only what differs from `default`."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..errors import UsageError
from ..host.files import MEGABYTE, read_text, read_toml, shipped
from ..host.phrases import read_phrases

if TYPE_CHECKING:
    from .calls import Message

SHIPPED = shipped("prompts")

_TURN = {"in_conversation", "ahead", "can_gather", "can_run", "plan_lines", "refusals", "fence"}
_SITUATION = {"dossier", "command", "description", "hints", "reported_error", "advice", "iteration", "limit"}
_SITUATION |= {"attempts", "ruled_out", "proposed", "hypothesis", "kept", "best_partial", "editable_tests"}
_SITUATION |= _TURN | {"diagnosis", "unreadable", "json_only", "flaky", "chance"}
_PASSED = _TURN | {
    "failures",
    "theory",
    "diff",
    "undone",
    "kindred",
    "findings",
    "has_record",
    "was_formatted",
}
VARIABLES = {
    "system": set(),
    **dict.fromkeys(("evidence", "situation", "chance", "analyze", "change", "consult"), _SITUATION),
    **dict.fromkeys(("passed", "conclude", "extend", "answers"), _PASSED),
    **dict.fromkeys(("lookups", "edits", "refusals"), _TURN),
}
"""What the loop gives each template. Any other template may use what its default version uses."""


@dataclass(frozen=True)
class Prompts:
    name: str
    sources: dict[str, str]
    """Template text by file name."""
    small_model: bool = False
    """Ask for one-field answers, offer no `gather`, and show about a quarter of the evidence."""
    phrases: dict[str, str] = field(default_factory=dict)
    """Those that differ from the default ones."""
    ahead: tuple[str, ...] = ()
    """The steps to which a reply is invited to run ahead: those that the variant does not word itself."""

    @classmethod
    def load(cls, name_or_folder: str = "", *, embedded: bool = False) -> "Prompts":
        """A shipped variant or a folder, checked for syntax errors, unknown files and unknown variables.

        With no name, it is the one that suits the model.
        """
        name, names = name_or_folder or ("compact" if embedded else "default"), shipped_variants()
        folder = SHIPPED / name if name in names else Path(name).expanduser()
        if not folder.is_dir():
            raise UsageError(f"no prompt variant {name!r}: give a folder, or one of {', '.join(names)}")
        default, own = cls("default", _templates(SHIPPED / "default")), _templates(folder)
        sources = default.sources | own
        ahead = tuple(
            step for step in ("change", "conclude") if sources[f"{step}.md"] == default.sources[f"{step}.md"]
        )
        variant = cls(
            folder.resolve().name, sources, _is_for_small_models(folder), read_phrases(folder), ahead
        )
        for file in own if name not in names else ():
            variant._check(folder / file, default)
        return variant

    @property
    def hash(self) -> str:
        content = [self.sources, self.small_model, *filter(None, [self.phrases])]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]

    def render(self, template: str, **variables: object) -> str:
        try:
            return self._environment.get_template(f"{template}.md").render(variables).strip()
        except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise UsageError(f"prompt {self.name}/{template}.md cannot be rendered: {error}") from error

    def messages(self, template: str, system: str = "system", /, **variables: object) -> "list[Message]":
        return [
            {"role": "system", "content": self.render(system)},
            {"role": "user", "content": self.render(template, **variables)},
        ]

    @cached_property
    def _environment(self) -> ImmutableSandboxedEnvironment:
        return ImmutableSandboxedEnvironment(
            loader=DictLoader(self.sources),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )

    def _variables(self, file: str) -> set[str]:
        tree = self._environment.parse(self.sources[file])
        if missing := {name for name in meta.find_referenced_templates(tree) if name} - self.sources.keys():
            raise TemplateSyntaxError(f"it includes {min(missing)}, which does not exist", 1)
        return meta.find_undeclared_variables(tree)

    def _check(self, path: Path, default: "Prompts") -> None:
        if path.name not in default.sources:
            raise UsageError(f"{path} is no known template; they are {', '.join(sorted(default.sources))}")
        allowed = VARIABLES.get(path.stem, set()) | default._variables(path.name)
        try:
            unknown = self._variables(path.name) - allowed
        except TemplateSyntaxError as error:
            raise UsageError(f"{path}, line {error.lineno}: {error.message}") from error
        except RecursionError as error:
            raise UsageError(f"{path} is nested too deeply") from error
        if unknown:
            known = ", ".join(sorted(allowed)) or "none"
            raise UsageError(f"{path} uses the undefined variable {min(unknown)}; it is given: {known}")


def shipped_variants() -> list[str]:
    return sorted({template.parent.name for template in SHIPPED.glob("*/*.md")})


def is_of_a_variant(name: str) -> bool:
    return name in ("variant.toml", "prompts.toml") or (SHIPPED / "default" / name).exists()


def _templates(folder: Path) -> dict[str, str]:
    files = (file for file in sorted(folder.glob("[!.]*.md")) if file.stem.lower() != "readme")
    return {file.name: read_text(file, MEGABYTE).replace("\r\n", "\n") for file in files}


def _is_for_small_models(folder: Path) -> bool:
    file = folder / "prompts.toml"
    options = read_toml(file) if file.exists() else {}
    small = options.pop("small_model", False)
    if options or not isinstance(small, bool):
        raise UsageError(f"{file} may hold only `small_model = true` or `small_model = false`")
    return small
