"""Importing this loads all that a command may need. The server that `forked` starts does so once."""

import gc
import os
import pkgutil
import threading
from importlib import import_module

from pydantic import BaseModel

# A console that is made without this reads it whenever it prints.
os.environ.pop("COLUMNS", None)

LAZY_LIBRARIES = (
    "anyio._backends._asyncio",
    "git",
    "httpcore2",
    "genai_prices.data",
    "langsmith.run_helpers",
    "openai.resources",
)
OURS = ("agent.llm.providers", "agent.loop", "agent.triage", "agent.evaluation", "graphs", "app.commands")


def _build(model):
    if model.__module__.startswith("debugloop."):
        model.model_rebuild()
    for child in model.__subclasses__():
        _build(child)


for library in LAZY_LIBRARIES:
    import_module(library)
for package in OURS:
    for module in pkgutil.iter_modules(import_module(f"debugloop.{package}").__path__):
        import_module(f"debugloop.{package}.{module.name}")
_build(BaseModel)
assert threading.active_count() == 1, "a thread that an import starts would be missing after a fork"
gc.freeze()  # Or each process would copy these objects' pages at its first collection.
