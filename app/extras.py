"""Saying what to install when a command needs an extra."""

from importlib.util import find_spec

from ..agent.errors import UsageError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(
            f"this command needs {' and '.join(missing)}: in debugloop's checkout, "
            f'run `pip install ".[{extra}]"`'
        )
