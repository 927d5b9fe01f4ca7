"""What `--help` prints: each flag with the name of its value, and examples."""

from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperGroup

EXAMPLES = {
    "": ["demo", "fix", "triage --junit report.xml"],
    "fix": ["fix", "fix tests/test_cart.py::test_total --apply", "fix --bug issue.md --pr", "fix --bisect"],
    "reproduce": ["reproduce --bug issue.md --apply"],
    "resume": ["resume", "resume --hint 'prices are in cents'"],
    "apply": ["apply", "apply --partial --branch first-half"],
    "locate": ["locate", "locate --bisect --since v1.2"],
    "triage": ["triage --junit report.xml", "triage --fix --jobs 2 --max-cost 2 --pr"],
    "eval": ["eval example --variant default --variant my-prompts --repeats 3"],
    "improve": ["improve example --variant default --out better --max-cost 5"],
    "cases": ["cases --limit 30 --out bugs.toml"],
    "dashboard": ["dashboard --open"],
    "report": ["report --out fix.html", "report --format markdown"],
    "mcp": ["mcp --repo ../shop"],
    "demo": ["demo --model local"],
    "doctor": ["doctor --profile ollama"],
    "session": ["session list", "session create SHOP-7"],
    "list": ["session list --json"],
    "create": ["session create SHOP-7"],
    "show": ["session show SHOP-7 rootCause.file"],
    "update": ["session update SHOP-7 '{\"dashboard.progress\": 25}'"],
    "prune": ["session prune --older-than 7 --keep 20"],
    "schema": ["session schema"],
}
_VALUES = {
    "--case": "ID",
    "--format": "html|markdown|github",
    "--input": "FILE",
    "--max-cost": "DOLLARS",
    "--out": "PATH",
    "--port": "N",
    "--rev": "REF",
    "--since": "REF",
    "--ticket": "ID",
    "--variant": "VARIANT",
    "--worker-setup": "CMD",
}


def sections(command: Any) -> dict[str, list[tuple[str, str]]]:
    """The command's arguments and flags as they are typed, each with its help, under their headings."""
    found: dict[str, list[tuple[str, str]]] = {}
    for each in command.params:
        flag, text = "/".join([each.opts[0], *each.secondary_opts]), each.help or ""
        if not flag.startswith("-"):
            found.setdefault("Arguments", []).append((each.metavar or flag.upper(), text))
            continue
        usual = "N" if isinstance(each.default, int) else "TEXT"
        value = "" if each.is_flag else each.metavar or _VALUES.get(flag, usual)
        default = (
            f" Default: {each.default}." if each.default and str(each.default) not in ("True", ".") else ""
        )
        found.setdefault(each.rich_help_panel or "Options", []).append(
            (f"{flag} {value}".strip(), text + default)
        )
    inner = getattr(command, "commands", {})
    return found | ({"Commands": [(name, each.help) for name, each in inner.items()]} if inner else {})


class _Help:
    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        formatter.write_paragraph()
        formatter.write_text(self.help)
        with formatter.section("Examples"):
            for example in EXAMPLES[self.name if ctx.parent else ""]:
                formatter.write(f"  debugloop {example}\n")
        for heading, rows in sections(self).items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class Command(_Help, TyperCommand):
    pass


class Group(_Help, TyperGroup):
    pass


def with_our_help(app: Typer) -> Typer:
    app.info.cls = Group
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance
        with_our_help(group.typer_instance)
    return app
