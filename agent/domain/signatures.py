"""Knowing an error again in another run."""

import re

from .results import BUILD_ERROR, Failure

# Only what is plainly of this run goes: a date, a duration or a hex number may be the very value under test.
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=at )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,}|\.\.\.[0-9a-fx]+(?=>)|(?<=\bid=')\d{6,}", "<address>"),
        (r"\b[0-9a-f]{8}-[0-9a-f]{4}-[147][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}\b", "<uuid>"),
        (r"(?:/var/folders|/tmp)/[^\s'\"]*|\bpytest-\d+\b|\btmp[a-z0-9_]{8}\b", "<temp>"),
        (r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.,]\d+|\b[12]\d{9}\.\d+", "<time>"),
        (r"datetime\((?:\d+, ){6}\d+", "<time>"),
        (r"(?<![\w'\".])(?:\d+\.\d+ ?(?:s|sec(?:ond)?s?)|[\d.]+ ?ms)\b|duration_ms:? [\d.]+", "<duration>"),
        (r"(\.[a-z]{1,4}[\"']?(?::|, line ))\d+(?::\d+)?", r"\1<line>"),
        (r"(\b(?:pid|PID)[ =:]+|(?:localhost|127\.0\.0\.1)['\"]?[:,] ?)\d{4,}", r"\1<number>"),
    )
]


def signature(failure: Failure) -> str:
    """Equal for two failures that are the same error: type, place and message, without what varies."""
    if failure.kind == "hang" or failure.type == "RecursionError":
        return failure.type  # Where these are caught is chance.
    frames = [frame for frame in failure.frames if frame.in_project]
    place = f"{frames[-1].file}:{frames[-1].function}" if frames else ""
    message = failure.message
    if failure.type == BUILD_ERROR:
        message = re.sub(r"(?m)^ *\d* \|.*\n?", "", message)  # The source that it quotes, with line numbers.
    for pattern, replacement in _NOISE:
        message = pattern.sub(replacement, message)
    return f"{failure.type} at {place}: {message}"
