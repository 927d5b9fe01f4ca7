"""C and C++ as a grammar can read them: without the preprocessor's conditions, and the macros between words.

Blanks take the place of what goes, so every byte keeps its place.
"""

import re
from collections.abc import Iterator

_TEXT = re.compile(
    rb"""//(?:\\\n|[^\n])* | /\*.*?\*/ | R"(?P<end>[^\s()\\]{0,16})\(.*?\)(?P=end)"
      | "(?:\\.|[^"\\\n])*" | (?<![\da-fA-F])'(?:\\.|[^'\\\n])*'""",
    re.VERBOSE | re.DOTALL,
)
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(\w*)((?:\\\n|.)*)")
_WORD = rb"(?<![\w:.>])(?!_[A-Z][a-z])(?>[A-Z][A-Z\d_]{2,}\b|_\w*[A-Z]{3}\w*|__[a-z_]+\b)"
_ARGUMENTS = rb"[ \t]*\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*+\))*+\))*+\)"
_MACRO = rb"%s(?:%s)?+" % (_WORD, _ARGUMENTS)
_KEYWORD = rb"""(?:void|int|char|long|short|unsigned|signed|float|double|bool|auto|static|inline|extern|struct
    |class|enum|union|template|typedef|using|namespace|explicit|virtual|friend|constexpr|public|private)\b"""
_NO_SYNTAX = [
    re.compile(pattern, re.VERBOSE | re.MULTILINE)
    for pattern in (
        # void f() NOEXCEPT {
        rb"\)(?:\s*(?:const|override|noexcept)\b)*(?P<gone>(?:\s*+%s){1,4})(?=\s*\{|\s*:\s|\s*->)" % _MACRO,
        # int f(void) __THROW;
        rb"\w%s(?<!\bif)(?:\s*const\b)?(?P<gone>(?:\s*+%s){1,4})(?=\s*;)" % (_ARGUMENTS, _MACRO),
        # class API Cart {
        rb"\b(?:class|struct|namespace)(?P<gone>(?:\s++%s){1,4})(?=\s+(?!final)\w+(?:\s+final)?\s*[:{<])"
        % _MACRO,
        rb"\bnamespace\s+\w+(?P<gone>\s+%s)" % _MACRO,
        # BEGIN_NAMESPACE, on a line of its own
        rb"^[ \t]*(?P<gone>%s:?)(?=[ \t]*\n\s*+(?:[\w}~]|\Z))" % _MACRO,
        # API int f(
        rb"(?P<gone>%s)(?=\s+(?:%s|(?:const\s+)?(?!const\b|operator\b)[\w:]++[\s*&]+\w|[\w:]+<))"
        % (_MACRO, _KEYWORD),
        # CONSTEXPR Cart() : size(0) {
        rb"(?P<gone>%s)(?=\s+\w+%s\s*(?:noexcept\s*)?:)" % (_WORD, _ARGUMENTS),
        # char *RESTRICT name
        rb"[*&]\s*(?P<gone>%s)(?=[ ]\w)" % _WORD,
        # int WINAPI f(
        rb"(?:\b(?!return|else|const|static|inline|extern)\w++|[*&>])\s*(?P<gone>%s)(?=\s+[\w:]+\s*\()"
        % _WORD,
        # PUBLIC(char *) f(, and TEST_CASE("adds") {
        rb"^[ \t]*%s(?P<gone>%s)(?=\s*[\w:]+\s*\()" % (_WORD, _ARGUMENTS),
        rb"^[ \t]*%s[ \t]*\((?P<gone>(?:[^()]|\([^()]*\))*+)\)(?=\s*\{)" % _WORD,
    )
]


def without_macros(data: bytes) -> bytes:
    plain, code = bytearray(data), bytearray(_TEXT.sub(_emptied, data))

    def drop(start: int, stop: int) -> None:
        plain[start:stop] = code[start:stop] = _blank(data[start:stop])

    for span in list(_conditions(bytes(code))):
        drop(*span)
    for found in _DIRECTIVE.finditer(bytes(code)):
        code[found.start() : found.end()] = _blank(found[0])
        if found[1] == b"define":
            # The grammar ends a macro's text at a comment, and runs on after a blank one.
            first = found.end(1) + len(re.split(rb"/\*|\n", data[found.end(1) : found.end()])[0])
            plain[first : found.end()] = re.sub(rb" \Z", b"_", _blank(data[first : found.end()], b"\\"))
        elif found[1] != b"include":
            drop(*found.span())
    # One macro may hide the next.
    for pattern in _NO_SYNTAX * 2:
        for found in pattern.finditer(bytes(code)):
            drop(*found.span("gone"))
    return bytes(plain)


def _conditions(code: bytes) -> Iterator[tuple[int, int]]:
    """The branches to leave out: those under `#if 0`, and later ones that only make sense by themselves."""
    opened: list[list[re.Match[bytes]]] = []
    for found in _DIRECTIVE.finditer(code):
        if found[1].startswith(b"if"):
            opened.append([found])
        elif opened and found[1].startswith((b"el", b"endif")):
            above = opened[-1][-1]
            branch = _DIRECTIVE.sub(b"", code[above.end() : found.start()]).strip()
            is_whole = branch.count(b"{") == branch.count(b"}") and branch.endswith((b";", b"}"))
            is_first = all(each[2].strip() == b"0" for each in opened[-1][:-1])
            if above[2].strip() == b"0" or (branch and not is_whole and not is_first):
                yield above.end(), found.start()
            opened[-1].append(found)
            if found[1] == b"endif":
                opened.pop()


def _emptied(found: re.Match[bytes]) -> bytes:
    text = found[0]
    return _blank(text, b"\\") if text.startswith(b"/") else b'"%s"' % _blank(text[1:-1], b"\\")


def _blank(text: bytes, kept: bytes = b"") -> bytes:
    return re.sub(rb"(?!\\\n)[^\n]" if kept else rb"[^\n]", b" ", text)
