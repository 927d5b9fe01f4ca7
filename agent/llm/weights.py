"""From a model's name to a GGUF file on this machine, fetching and converting it at most once."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ..domain.text import headline
from ..errors import ModelUnavailableError
from ..host.console import err, progress_meter
from .waiting import POLL_SECONDS, wait_for

_HUB_PATH = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>(?:\w[\w.-]*/)*\w[\w.-]*\.gguf))?")
_PREFERRED = ("q4_k_m", "q4_0", "q8_0", "")


def model_file(source: str, check: Callable[[], None]) -> Path:
    """`source` is a file, a hub's OWNER/NAME/FILE.gguf, or a hub's OWNER/NAME. `check` may raise to stop."""
    file = Path(source).expanduser()
    if file.is_file():
        return file.resolve()
    hub = _HUB_PATH.fullmatch(source)
    if not hub or hub["repo"].endswith(".gguf"):
        raise ModelUnavailableError(f"{source} is neither a GGUF file nor a hub path such as OWNER/NAME")
    file = user_cache_path("debugloop") / "models" / f"{source.replace('/', '--').removesuffix('.gguf')}.gguf"
    try:
        lock = FileLock(file.with_suffix(".lock"))
        while not file.exists():
            with suppress(Timeout), lock.acquire(timeout=POLL_SECONDS):
                if not file.exists():
                    _fetch(hub["repo"], hub["file"], file, check)
            check()
    except (OSError, ValueError, ImportError) as error:
        raise ModelUnavailableError(f"cannot get the model {source}: {_cause(error)}") from error
    return file


def _fetch(repo: str, name: str | None, file: Path, check: Callable[[], None]) -> None:
    from huggingface_hub import HfApi

    from .convert import convert

    err.print(f"Fetching {repo} from the Hugging Face hub. This happens once; it is kept as {file}")
    partial = file.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    if not name and "gguf" in repo.lower():
        name = _best_file(_from_hub(lambda: HfApi().list_repo_files(repo), check))
    try:
        if name:
            partial.symlink_to(_download(repo, name, check))
        else:
            convert(lambda name: _download(repo, name, check), partial, check)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _best_file(names: list[str]) -> str:
    whole = [name for name in sorted(names) if name.endswith(".gguf") and not re.search("-of-|mmproj", name)]
    if not whole:
        raise ValueError("it holds no GGUF file that is in one piece")
    return next(name for kind in _PREFERRED for name in whole if kind in name.lower())


def _download(repo: str, name: str, check: Callable[[], None]) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    bars: list[Any] = []

    def silent_bar(**options: Any) -> Any:
        bars.append(tqdm(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO()))
        return bars[-1]

    with progress_meter(f"Downloading {name}") as show:

        def watch() -> None:
            check()
            show(max((min(1, bar.n / bar.total) for bar in bars if bar.total), default=0))

        options: dict[str, Any] = {"tqdm_class": silent_bar}
        return Path(_from_hub(lambda: hf_hub_download(repo, name, **options), watch))


def _from_hub(request: Callable[[], Any], watch: Callable[[], None]) -> Any:
    def run() -> Any:
        try:
            return request()
        except Exception as error:
            # The client raises those of its HTTP library and of its native downloader, besides its own.
            raise OSError(_cause(error)) from None

    return wait_for(run, watch)


def _cause(error: Exception) -> str:
    return headline(" ".join(str(error).split()), 300)
