"""The one console on stderr. Progress displays share it, so that they never draw over each other."""

from rich.console import Console

err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
