"""Noticing a patch that passes a test by recognising its values."""

import re
from collections.abc import Iterator

from ..domain.text import clip

_TOKEN = re.compile(
    r"""(?P<comment>(?:\#|//\s).*)
      | (?P<string>"(?:[^"\\\n]|\\.){0,2000}"|'(?:[^'\\\n]|\\.){0,2000}')
      | (?P<sequence>(?<![\w\])])[\[(]\s*-?\d[\d.]*(?:\s*,\s*-?\d[\d.]*){2,200}\s*,?\s*[\])])
      | (?P<number>(?<![\w.])\d[\d_]*(?:\.\d+)?(?![\w.]))""",
    re.VERBOSE,
)
_COMPARES_WITH = re.compile(
    r"(?:[=!]==?|\bis|\bcase|\.(?:equals|startswith|endswith|startsWith|endsWith)\()\s*[\[({]?\s*[-bru]?$"
    r"|\bin\s*[\[({][^\])}]*$|[=!]=\s*[\[({][^\])}]*$"
)
_IS_COMPARED = re.compile(r"\s*(?:[=!]=|(?:not )?in\b)")
_RETURNS = re.compile(r"\breturn\s*[\[(]?\s*[-bru]?$")
_KEYS = re.compile(r"[{,]\s*[-bru]?$")
_ORDINARY = frozenset({"0", "1", "2", "0.0", "1.0"})


def special_cased_values(diff: str, test_source: str) -> list[str]:
    """Literals from the test that the added lines compare with, look up or return, as written there.

    Values that any code might use (0, 1, 2, one character) and those in the lines nearby do not count.
    """
    lines = [line for line in diff.split("\n") if not line.startswith(("+++ ", "--- ", "@@"))]
    from_test = {_value(found) for found in _literals(test_source)}
    known = {_value(found) for line in lines if line[:1] in " -" for found in _literals(line[1:])}
    values = []
    for line in (line[1:2000] for line in lines if line.startswith("+")):
        for found in _literals(line):
            before, after = line[: found.start()], line[found.end() :]
            is_key = _KEYS.search(before) and after.startswith(":") and re.search(r"\}(\.get\(|\[)", after)
            is_answer = _RETURNS.search(before) and after.strip()[:2] in ("", ";", "if", "]", ")")
            is_case = _COMPARES_WITH.search(before) or _IS_COMPARED.match(after) or is_key or is_answer
            if is_case and _value(found) in from_test and _value(found) not in known:
                values.append(clip(found[0], 80))
    return list(dict.fromkeys(values))


def _literals(source: str) -> Iterator[re.Match[str]]:
    for found in _TOKEN.finditer(source):
        is_ordinary = found[0] in _ORDINARY or (found["string"] and len(found[0].replace("\\", "")) <= 3)
        if not found["comment"] and not is_ordinary:
            yield found


def _value(found: re.Match[str]) -> str:
    """The same however the literal is quoted or spaced."""
    if found["string"]:
        return f"'{found[0][1:-1]}"
    return re.sub(r"[\s_\[\]()]", "", found[0]).rstrip(",").removesuffix(".0")
