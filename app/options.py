"""Flags that several commands share. None means "as the settings say"."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

_TESTS, _MODEL, _LIMITS = "Tests", "Model", "Limits"

Repo = Annotated[
    Path, Option("--repo", exists=True, file_okay=False, resolve_path=True, help="The project's folder.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object to stdout.")]
SessionId = Annotated[str | None, Argument(metavar="[ID]", help="Default: the latest session.")]
TestIds = Annotated[
    list[str] | None, Argument(metavar="[TEST_ID]...", help="The targets. Default: all that fail.")
]

TestCmd = Annotated[
    str | None, Option("--test-cmd", help="The suite. Default: python -m pytest.", rich_help_panel=_TESTS)
]
Python = Annotated[str | None, Option("--python", help="The project's interpreter.", rich_help_panel=_TESTS)]
TestTimeout = Annotated[
    float | None, Option("--test-timeout", help="Seconds for one run of the tests.", rich_help_panel=_TESTS)
]
AllowEdits = Annotated[
    list[str] | None,
    Option("--allow-edit", help="A pattern of protected files that may change.", rich_help_panel=_TESTS),
]
PassEnv = Annotated[
    list[str] | None,
    Option("--pass-env", help="A withheld variable that the tests may see.", rich_help_panel=_TESTS),
]
Sandbox = Annotated[
    bool | None, Option("--sandbox", help="Run the tests under bubblewrap.", rich_help_panel=_TESTS)
]
SandboxNetwork = Annotated[
    bool | None, Option("--sandbox-network", help="Let sandboxed tests connect.", rich_help_panel=_TESTS)
]

Profile = Annotated[
    str | None, Option("--profile", help="openai, azure, ollama or compatible.", rich_help_panel=_MODEL)
]
Model = Annotated[
    str | None, Option("--model", help="A model's name, or local[:FILE_OR_HUB_PATH].", rich_help_panel=_MODEL)
]
BaseUrl = Annotated[
    str | None, Option("--base-url", help="A chat-completions endpoint.", rich_help_panel=_MODEL)
]
ConsultModel = Annotated[
    str | None, Option("--consult-model", help="The model for the one consult.", rich_help_panel=_MODEL)
]
Prompts = Annotated[
    str | None, Option("--prompts", help="A prompt variant's name or folder.", rich_help_panel=_MODEL)
]

MaxIterations = Annotated[
    int | None, Option("--max-iterations", help="Default 5, at most 10.", rich_help_panel=_LIMITS)
]
MaxCost = Annotated[float | None, Option("--max-cost", help="In US dollars.", rich_help_panel=_LIMITS)]
MaxCalls = Annotated[int | None, Option("--max-calls", help="Model calls.", rich_help_panel=_LIMITS)]
MaxTime = Annotated[float | None, Option("--max-time", help="In seconds.", rich_help_panel=_LIMITS)]

Jobs = Annotated[int, Option("--jobs", min=1, max=256, help="Sessions at a time.")]
Scheduler = Annotated[str | None, Option("--scheduler", help="The address of a Dask scheduler.")]


def settings_in(context: Context) -> dict[str, Any]:
    """The flags of this invocation that are settings: those whose parameter has a setting's name."""
    from ..agent.settings import Settings

    given = {key: value for key, value in context.params.items() if value not in (None, (), [])}
    return {key: value for key, value in given.items() if key in Settings.model_fields}
