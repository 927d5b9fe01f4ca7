"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..agent.host.commands import FLAGS, OFF_FLAGS

Repo = Annotated[
    Path,
    Option(
        "--repo",
        metavar="FOLDER",
        exists=True,
        file_okay=False,
        resolve_path=True,
        help="The project's folder.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object to stdout.")]
SessionId = Annotated[str | None, Argument(metavar="[ID]", help="Default: the latest session.")]
TestIds = Annotated[
    list[str] | None, Argument(metavar="[TEST_ID]...", help="The targets. Default: all that fail.")
]
Bisect = Annotated[bool, Option("--bisect", help="Find the commit that broke the tests.")]
Jobs = Annotated[int, Option("--jobs", metavar="N", min=1, max=256, help="Sessions at a time.")]
Scheduler = Annotated[str, Option("--scheduler", metavar="ADDRESS", help="The address of a Dask scheduler.")]

Command = Callable[..., None]
Overrides = dict[str, Any]
"""Settings by name, as given on the command line."""

_SETTING_FLAGS: dict[str, dict[str, tuple[Any, str, str]]] = {
    "Tests": {
        "test_cmd": (str, "CMD", "The suite. Default: found from the project's files."),
        "python": (str, "PATH", "The project's interpreter."),
        "test_timeout": (float, "SECONDS", "Seconds for one run of the tests."),
        "format_cmd": (str, "CMD", "Formats the patch's files, or off. Default: the project's own."),
        "lint_cmd": (str, "CMD", "Lints the patch's files, or off. Default: the project's own."),
        "allow_edits": (list[str], "PATTERN", "A pattern of protected files that may change."),
        "pass_env": (list[str], "NAME", "A withheld variable that the tests may see."),
        "sandbox": (bool, "", "Confine the tests. Default: on."),
        "sandbox_network": (bool, "", "Let the tests reach the network and running services."),
    },
    "Scope": {
        "update_snapshots": (bool, "", "Rewrite other tests' snapshots that the patch changes."),
        "flaky": (bool, "", "Fix flaky tests too. This takes many runs of them."),
    },
    "Model": {
        "profile": (str, "NAME", "openai, anthropic, azure, gemini, openrouter, ollama or compatible."),
        "provider": (str, "API", "chat, responses or anthropic."),
        "model": (str, "NAME", "A model's name, or local[:FILE_OR_HUB_PATH]."),
        "base_url": (str, "URL", "The address of the model server."),
        "consult_model": (str, "NAME", "The model for the one consult."),
        "prompts": (str, "VARIANT", "A prompt variant's name or folder."),
    },
    "Limits": {
        "max_iterations": (int, "N", "Default 5, at most 10."),
        "max_plan_lines": (int, "N", "The size of a planned change. Default 200; 0 for none."),
        "max_cost": (float, "DOLLARS", "In US dollars."),
        "max_calls": (int, "N", "Model calls."),
        "max_time": (float, "SECONDS", "In seconds."),
    },
}


def _declared(name: str) -> str:
    return f"{FLAGS[name]}/{OFF_FLAGS[name]}" if name in OFF_FLAGS else FLAGS[name]


def setting_flags(*panels: str, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Adds these panels' flags to a command, whose first argument receives those that were given."""
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, Option(_declared(name), metavar=value or None, help=text, rich_help_panel=panel)
            ],
        )
        for panel in panels
        for name, (kind, value, text) in _SETTING_FLAGS[panel].items()
        if name not in without
    ]

    def decorate(command: Command) -> Command:
        def with_flags(**values: Any) -> None:
            given = {flag.name: values.pop(flag.name) for flag in flags}
            command({name: value for name, value in given.items() if value is not None}, **values)

        _, *own = inspect.signature(command).parameters.values()
        # Typer reads a command's flags from its signature.
        vars(with_flags)["__signature__"] = inspect.Signature([*own, *flags])
        return update_wrapper(with_flags, command)

    return decorate
