"""The words in names and text, in a form that lets `parseDates` meet `date_parsing`."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")


@lru_cache(maxsize=2**15)
def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def words_in(text: str) -> set[str]:
    return {_stem(word) for word in set(_WORD.findall(text)) if len(word) > 1} - {"test"}
