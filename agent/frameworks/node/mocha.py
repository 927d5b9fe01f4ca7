"""Mocha. Its part inside Node is reporters/mocha.cjs."""

from .framework import NodeFramework


class Mocha(NodeFramework):
    name = "mocha"
    name_option = "--grep"
