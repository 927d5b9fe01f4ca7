from contextlib import ExitStack

import pytest
from evidence_scenes import SHOP, scene_of
from projects import Project

# A busy machine must not cut a trace short.
PATIENT = {"trace_seconds": 300}


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Shared, so never edit it. `discount` is wrong, and is on no stack."""
    with scene_of(Project.create(tmp_path_factory.mktemp("shop") / "shop", SHOP), **PATIENT) as scene:
        yield scene


@pytest.fixture
def scene(project):
    """Call it with files, uncommitted edits and settings."""
    with ExitStack() as stack:

        def make(files, edits=(), **settings):
            made = project(files)
            made.write(dict(edits))
            return stack.enter_context(scene_of(made, **PATIENT | settings))

        yield make
