"""The languages that debugloop knows, one line each."""

from .base import Language, PlainText
from .python.language import Python, Stubs
from .treesitter import grammars
from .treesitter.language import Components, TreeSitter

LANGUAGES: list[Language] = [
    Python(),
    Stubs(),
    TreeSitter(grammars.JAVASCRIPT),
    TreeSitter(grammars.TYPESCRIPT),
    TreeSitter(grammars.TSX),
    TreeSitter(grammars.GO),
    TreeSitter(grammars.RUST),
    TreeSitter(grammars.JAVA),
    TreeSitter(grammars.C_SHARP),
    TreeSitter(grammars.C),
    TreeSitter(grammars.CPP),
    Components(),
    PlainText(".pyx", ".kt", ".scala", ".rb", ".php", ".swift", ".sh"),
]
_TEXT = PlainText()


def language_of(path: str) -> Language:
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), _TEXT)
