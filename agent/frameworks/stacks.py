"""Frames from stack traces as Python, pytest, Node, Java, .NET, Go, Rust, C and C++ print them."""

import re
from collections.abc import Iterator
from functools import cached_property
from os.path import isfile, normpath
from pathlib import Path
from urllib.parse import unquote

from ..domain.results import Frame

MAX_FRAMES = 40
MAX_TRACE = 200_000

PrintedFrame = tuple[str, str, str]
"""A path, a line number and a function, as printed."""

# Each pattern starts with a literal and has bounded repeats: reports hold 100,000 traces, of any shape.
_PYTHON = re.compile(r'File "([^"\n]{1,500})", line (\d{1,9})(?:, in (\S{1,200}))?')
_UNPARSED = re.compile(r'\nE {3,9}File "([^"\n]{1,500})", line (\d{1,9})()\n')
_PYTEST = re.compile(
    r"\n(?:>? {0,40}+(?:async )?def (\w{1,200})|"
    r"(?![Ee] )([^\s>:](?::(?=[\\/]))?[^\n:]{1,500}+)(?<=\.py)"
    r":(\d{1,9}):(?: in (\S{1,200})| \w*+(?!.)|(?!.)))"
)
_CAPTURED_LOG = re.compile(r"- Captured [Ll]og ")
_NODE = re.compile(
    r"\n[ \t]{1,40}+(?:at (?:async )?(?:([^\n(]{1,200}) \()?|\u276f (?:(\S{1,200}) )?)"
    r"([^\n]{1,500}?):(\d{1,9}):\d"
)
_JAVA = re.compile(r"at (?:[\w.@-]{0,100}+/){0,2}([\w.$<>]{1,400}+)\((\w{1,200}\.\w{1,9}):(\d{1,9})\)")
_DOTNET = re.compile(
    r"\n {0,40}+\w{1,9} ([^\s(]{1,400}+)\([^\n)]{0,1000}+\) \w{1,9} "
    r"([^\n]{1,500}?\.(?:cs|fs|vb)):\w{1,9} (\d{1,9})"
)
_GO_STACK = re.compile(r"\n(\S{1,400})\([^\n(]{0,400}\n\s{1,40}+([^\n]{1,500}?\.go):(\d{1,9})")
_GO_LOG = re.compile(r"\n[ \t]{0,40}+(\S{1,500}?\.go):(\d{1,9}):")
_RUST_STACK = re.compile(r"\d: ([^\n]{1,400})\n {1,40}+at ([^\n]{1,500}?\.rs):(\d{1,9})")
_RUST_PANIC = re.compile(r"panicked at (?:'[^\n]{0,500}', )?([^\n]{1,500}?\.rs):(\d{1,9})")
_C_FILE = r"([\w./+-]{1,500}\.(?:[ch]|cc|[ch]pp|cxx))[:(](\d{1,9})"
_C_STACK = re.compile(rf"#\d+ 0x\w+ in ([\w:~]{{1,200}})[^\n]{{0,500}}? {_C_FILE}")
_C_PLACE = re.compile(rf"(?<![\w./+-]){_C_FILE}")

_LIBRARY = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|\.cargo|\.rustup|rustc|pkg/mod)/|"
    r"(?i:/lib/(?:python|pypy)\d|/python[\w./]*/lib/)|^(?:node:|internal/|<)|"
    r"/src/(?:runtime|testing|reflect)/\w+\.go$|_testmain\.go$|"
    r"^(?:javax?|jdk|sun|kotlin|scala|junit|org/(?:junit|opentest4j|testng|assertj|hamcrest|mockito|gradle|"
    r"springframework|apache/maven))/[\w/]+\.(?:java|kt|scala)$"
)
_FRAMEWORK = re.compile(
    r"/(?:_pytest|pluggy|unittest|importlib|@?jest[\w-]*|@?vitest|mocha)/|^(?:node:|internal/|<)|"
    r"^(?:junit|jdk|java/lang/reflect|org/(?:junit|opentest4j|testng))/|/src/(?:runtime|testing)/|^/rustc/"
)


class StackReader:
    """Reads many traces of one project, looking each path up once. `root` is None without a checkout."""

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._places: dict[str, tuple[str, bool] | None] = {}

    def frames(self, text: str, package: str = "") -> list[Frame]:
        """Outermost first, then on into the error's stated cause. `package` holds Go's bare file names."""
        frames: list[Frame] = []
        steps = _steps("\n" + text[-MAX_TRACE:], package)
        if len(steps) > 10 * MAX_FRAMES:
            del steps[5 * MAX_FRAMES : -5 * MAX_FRAMES]
        for path, line, function in steps:
            if (place := self.place(path)) and (frames or place[1]):
                frames.append(Frame(file=place[0], line=int(line), function=function, in_project=place[1]))
        del frames[MAX_FRAMES // 2 : -MAX_FRAMES // 2]
        return frames

    def place(self, path: str) -> tuple[str, bool] | None:
        """The file's name for us and whether it is the project's; None if it is a test framework's."""
        if path not in self._places:
            self._places[path] = self._look_up(path)
        return self._places[path]

    def _look_up(self, printed: str) -> tuple[str, bool] | None:
        path = unquote(printed.removeprefix("file://")) if printed.startswith("file://") else printed
        path = path.replace("\\", "/").removeprefix("./")
        if self._root:
            path = path.removeprefix(f"{self._root.as_posix()}/")
        if _LIBRARY.search(path) or path.startswith("<"):
            return None if _FRAMEWORK.search(path) else (path, False)
        if self._root is None:
            return path, True
        # A report from another machine names the same files under another folder.
        parts = [part for part in normpath(path).split("/") if part not in ("", "..")]
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        if path.endswith((".java", ".kt", ".scala", ".groovy")):
            endings += [f"{folder}/{path}" for folder in self._jvm_sources]
        found = next((ending for ending in endings if isfile(self._root / ending)), None)  # noqa: PTH113
        return (found, True) if found else (path, False)

    @cached_property
    def _jvm_sources(self) -> list[str]:
        assert self._root
        patterns = ("src", "src/*/*", "*/src/*/*", "*/*/src/*/*")
        folders = (folder for pattern in patterns for folder in sorted(self._root.glob(pattern)))
        return [folder.relative_to(self._root).as_posix() for folder in folders if folder.is_dir()]


def frames_in(text: str, root: Path | None) -> list[Frame]:
    """The frames of the trace in `text`, outermost first, without the test framework's own."""
    return StackReader(root).frames(text.replace("\r\n", "\n"))


def _steps(text: str, package: str) -> list[PrintedFrame]:
    if steps := _python_steps(text):
        return steps
    if ".rs:" in text:
        stack = [(path, line, _rust_name(name)) for name, path, line in _RUST_STACK.findall(text)]
        panic = [(path, line, "") for path, line in _RUST_PANIC.findall(text)[:1]]
        # The stack names files from the package's folder, and the panic from the workspace's.
        pairs = ((whole, path[1:]) for whole, _, _ in panic for path, _, _ in stack if path.startswith("./"))
        folder = next((whole.removesuffix(path) for whole, path in pairs if whole.endswith(path)), ".")
        return [
            (re.sub(r"^\.(?=/)", lambda _: folder, path), line, name) for path, line, name in stack[::-1]
        ] or panic
    if ".go:" in text:
        return _go_steps(text, package)
    return list(_java_steps(text)) or _node_steps(text) or _dotnet_steps(text) or _c_steps(text)


def _python_steps(text: str) -> list[PrintedFrame]:
    # An error that was merely being handled is seldom the fault; a stated cause often is.
    chain = _CAPTURED_LOG.split(text, 1)[0].rpartition("\nDuring handling of the above exception")[2]
    steps: list[PrintedFrame] = []
    for trace in reversed(chain.split("\nThe above exception was the direct cause")):
        shown, before = "", len(steps)
        for definition, path, line, function in _PYTEST.findall(trace):
            if definition:
                shown = shown or definition
            else:
                steps.append((path, line, function or shown))
                shown = ""
        # pytest shows where a syntax error lies in Python's own form, as part of the message.
        steps += _PYTHON.findall(trace) if len(steps) == before else _UNPARSED.findall(trace)
    return steps


def _node_steps(text: str) -> list[PrintedFrame]:
    found = _NODE.findall(text.partition("\n[cause]")[0])
    if "jest-circus" in text:
        # Jest's source maps name what a line calls, not the function that holds it.
        return [(path, line, "") for _, _, path, line in reversed(found)]
    return [(path, line, _node_name(called or named)) for called, named, path, line in reversed(found)]


def _node_name(function: str) -> str:
    name = function.partition(" [as ")[0].removeprefix("new ").removeprefix("Object.")
    return "" if "<anonymous>" in name else name


def _java_steps(text: str) -> Iterator[PrintedFrame]:
    for trace in text.split("\nCaused by: "):
        for method, file, line in reversed(_JAVA.findall(trace)):
            parts = method.split(".")
            yield "/".join([*parts[:-2], file]), line, ".".join(parts[-2:])


def _dotnet_steps(text: str) -> list[PrintedFrame]:
    """Its words `at`, `in` and `line` are in the machine's language."""
    return [(path, line, ".".join(name.split(".")[-2:])) for name, path, line in _DOTNET.findall(text)][::-1]


def _c_steps(text: str) -> list[PrintedFrame]:
    """A sanitizer's first stack, or else the place of the first complaint."""
    if stack := _C_STACK.findall("".join(text.partition(" #0 ")[1:]).partition("\n\n")[0]):
        return [(path, line, name) for name, path, line in reversed(stack)]
    return [(found[1], found[2], "")] if (found := _C_PLACE.search(text)) else []


def _go_steps(text: str, package: str) -> list[PrintedFrame]:
    # Only the goroutine that panicked: after a timeout all the others follow it.
    running = "".join(text.split("\ngoroutine ", 2)[:2])
    if stack := _GO_STACK.findall(running):
        names = (re.sub(r"[(*)]", "", name.rpartition("/")[2].partition(".")[2]) for name, _, _ in stack)
        return [(path, line, name) for (_, path, line), name in zip(stack, names, strict=True)][::-1]
    logged = _GO_LOG.findall(text)[:1]
    return [(f"{package}/{path}" if package and "/" not in path else path, line, "") for path, line in logged]


def _rust_name(symbol: str) -> str:
    return re.sub(r"(?:::\{\{closure\}\}|::h[0-9a-f]{16})+$", "", symbol).rpartition("::")[2]
