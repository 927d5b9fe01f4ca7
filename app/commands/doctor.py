"""`debugloop doctor`."""

from pathlib import Path

import typer

from .. import options
from ..terminal import err, out, plain, print_json


@options.setting_flags("Tests", "Model", without=("allow_edits", "consult_model"))
def doctor(
    overrides: options.Overrides,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Check git, the interpreter, the tests and the model endpoint."""
    from ...agent.host.settings import load_settings
    from ...graphs.doctor import check_all

    checks = []
    for check in check_all(repo, load_settings(repo, **overrides)):
        mark = plain("ok    ", "bold green") if check.ok else plain("FAILED", "bold red")
        (err if as_json else out).print(mark + plain(f" {check.name:12}{check.detail}"))
        checks.append(check)
    if as_json:
        print_json(
            {"ok": all(check.ok for check in checks), "checks": [each.model_dump() for each in checks]}
        )
    raise typer.Exit(next((check.exit_status for check in checks if not check.ok), 0))
