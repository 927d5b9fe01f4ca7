"""The process that stands between us and a sandboxed command. It is given a plan, which `Sandbox` writes.

It starts once for every run of the tests, so it imports nothing but the quickest of the standard library.
"""

Rule = tuple[str, str, str, str]
"""A kind, the real path that it holds for, and two more paths. A rule for a longer path wins.

hide     nothing here can be read; the third path, if given, is a folder to put in its place
read     it can be read, and no write to it lasts
write    it can be written
link     a symbolic link to the third path
overlay  the third path shows here beneath the fourth, which alone takes what is written
"""

Plan = tuple[list[Rule], int, bool, bool, bool]
"""The rules; Landlock's version, or 0; and whether there is a network, a gate and a watch on reads."""

CANNOT_START = 125


def kind_at(path: str, rules: dict[str, Rule]) -> str:
    """That of the rule which holds for this real path; empty if none does. `rules` are by their paths."""
    while path and path not in rules:
        path = path.rpartition("/")[0]
    return rules[path][0] if path else ""
