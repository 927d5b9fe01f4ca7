"""Jest. Its part inside Node is reporters/jest.cjs."""

from .framework import NodeFramework


class Jest(NodeFramework):
    name = "jest"
