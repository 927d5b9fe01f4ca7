"""The words in names and text, in a form that lets `parseDates` meet `date_parsing`."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")


def words_in(text: str) -> set[str]:
    return {_ENDING.sub("", word.lower()) for word in set(_WORD.findall(text)) if len(word) > 1} - {"test"}
