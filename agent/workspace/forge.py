"""Pull requests on GitHub and merge requests on GitLab, through their own commands."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..domain.text import headline
from ..domain.tickets import Home
from ..errors import UsageError
from ..host.git import enclosing_top, git, is_shallow
from .commits import is_in, merge_base, resolve

PATIENCE_SECONDS = 120
_URL = re.compile(r"(?:\w+://)?(?:[^/]*@)?(?P<host>[^/:]*)(?::\d+(?=/))?[:/]+(?P<path>.*?)(?:\.git)?/*")
_NETWORK_VARIABLES = ("GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_")
_FETCH = (
    *("fetch", "--no-tags", "--no-recurse-submodules", "--refmap="),
    *("--no-write-fetch-head", "--no-auto-gc"),
)
_DEPTHS = 64, 1024, 2**30
_EDIT_COMMENT = (
    "mutation($id: ID!, $body: String!) "
    "{ updateIssueComment(input: {id: $id, body: $body}) { clientMutationId } }"
)


class ForgeError(UsageError):
    """The remote or the forge's command refused."""


class Request(NamedTuple):
    """One that is open."""

    home: str
    """The remote that has it."""
    name: str
    """As the forge's command takes it."""
    url: str
    body: str


@dataclass(frozen=True)
class Forge:
    repo: Path

    def check(self) -> None:
        """Raises UsageError if no request could be opened from this repository."""
        if not enclosing_top(self.repo.resolve()):
            raise UsageError(f"--pr needs a git repository, and {self.repo} is in none")
        self.program  # noqa: B018

    @cached_property
    def branch(self) -> str:
        """The one that is checked out, if any."""
        return self._ask("branch", "--show-current")

    @cached_property
    def remote(self) -> str:
        """The one to push to."""
        keys = f"branch.{self.branch}.pushRemote", "remote.pushDefault", f"branch.{self.branch}.remote"
        wanted = [*map(self.setting, keys), "origin", *self._remotes[: len(self._remotes) == 1]]
        if not (remote := next((each for each in wanted if each in self._remotes), "")):
            raise UsageError("--pr needs a remote to push to: add one called origin")
        return remote

    @cached_property
    def homes(self) -> list[str]:
        """The remotes on which a request may be opened: the one that ours is a fork of, and then ours."""
        chosen = [
            each for each in self._remotes if self.setting(f"remote.{each}.{self._name}-resolved") == "base"
        ]
        followed = {self.setting(f"branch.{self.branch}.remote")} - {self.remote}
        parent = [
            each
            for each in (*chosen, *followed, "upstream")
            if each in self._remotes
            if len({self._address(each)[0], self._address(self.remote)[0]} - {""}) < 2
        ]
        return list(dict.fromkeys([*parent[:1], self.remote]))

    @cached_property
    def program(self) -> str:
        if not shutil.which(self._name):
            raise UsageError(f"--pr needs the command {' or '.join(self._programs)}: install it, and log in")
        return self._name

    def home(self, remote: str = "") -> Home:
        """The repository on that remote; by default, the one on which a request would be opened."""
        try:
            return Home(*self._address(remote or self.homes[0]))
        except UsageError:
            return Home()

    def setting(self, key: str) -> str:
        return self._ask("config", key)

    def heads(self, remote: str) -> dict[str, str]:
        """The commit that each of its branches is at now."""
        rows = map(str.split, self._git("ls-remote", "--heads", remote).splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}

    def known_heads(self, remote: str) -> dict[str, str]:
        """As they were last fetched."""
        folder = f"refs/remotes/{remote}/"
        rows = map(str.split, self._ask("for-each-ref", folder).splitlines())
        return {ref.removeprefix(folder): commit for commit, _, ref in rows}

    def default_branch(self, remote: str) -> str:
        found = re.match(r"ref: refs/heads/(\S+)\s+HEAD", self._git("ls-remote", "--symref", remote, "HEAD"))
        return found[1] if found else ""

    def fetch(self, remote: str, branch: str, commit: str) -> None:
        """Get this commit of the branch, if the clone lacks it. No ref changes."""
        if not resolve(self.repo, commit):
            self._git(*_FETCH, remote, f"refs/heads/{branch}")

    def has_in(self, remote: str, branch: str, commit: str, history: str) -> bool:
        """Like `is_in`, for a commit of this branch. A shallow clone that cannot tell is deepened."""
        if is_shallow(self.repo) and not is_in(self.repo, commit, history):
            self._git(*_FETCH, "--unshallow", remote, f"refs/heads/{branch}")
        return is_in(self.repo, commit, history)

    def fetch_merge_base(self, branch: str) -> str:
        """The tip of the remote's branch, with enough history to show where HEAD left it. No ref changes."""
        head, tip = resolve(self.repo, "HEAD"), self.heads(self.remote).get(branch)
        if not tip:
            raise ForgeError(f"{self.remote} has no branch {branch}")
        if not is_shallow(self.repo):
            self.fetch(self.remote, branch, tip)
        # A lesser depth would take history away from the clone.
        held = int(self._ask("rev-list", "--count", head))
        for depth in _DEPTHS:
            if is_shallow(self.repo) and not merge_base(self.repo, head, tip):
                self._git(*_FETCH, f"--depth={held + depth}", self.remote, tip, head)
        if not merge_base(self.repo, head, tip):
            raise ForgeError(f"{self.remote}/{branch} shares no history with this commit")
        return tip

    def push(self, commit: str, branch: str) -> None:
        self._git(
            "push",
            "--no-follow-tags",
            "--no-recurse-submodules",
            self.remote,
            f"{commit}:refs/heads/{branch}",
        )

    def find_request(self, branch: str, home: str) -> Request | None:
        """That of our branch, on the remote `home`. Anyone's fork may have a branch of the same name."""
        where, owner = self._where(home), self._fork_owner(home)
        if self.program == "glab":
            mine = ["--author", "@me"] * bool(owner)
            for each in self._listed(
                "mr", "list", *where, "--source-branch", branch, *mine, "--output", "json"
            ):
                if (each.get("source_project_id") != each.get("target_project_id")) == bool(owner):
                    body = each.get("description") or ""
                    return Request(home, str(each.get("iid")), str(each.get("web_url")), body)
            return None
        fields = "--json", "url,body,isCrossRepository,headRepositoryOwner"
        for each in self._listed("pr", "list", *where, "--head", branch, "--state", "open", *fields):
            login = (each.get("headRepositoryOwner") or {}).get("login", "?")
            if (login if each.get("isCrossRepository") else "").lower() == owner.lower():
                return Request(home, url := str(each.get("url")), url, each.get("body") or "")
        return None

    def open_request(self, branch: str, home: str, body: str, title: str, target: str) -> str:
        """Gives its URL."""
        where, owner = self._where(home), self._fork_owner(home)
        if self.program == "glab":
            head = ["--head", self._repository(self.remote)] * bool(where)
            command = ["mr", "create", "--source-branch", branch, *head]
        else:
            command = ["pr", "create", "--head", f"{owner}:{branch}" if owner else branch]
        with self._worded(body, title, target) as text:
            return _url_in(self._run(*command, *where, *text))

    def edit_request(self, request: Request, body: str, title: str = "", target: str = "") -> None:
        command = ("mr", "update") if self.program == "glab" else ("pr", "edit")
        with self._worded(body, title, target) as text:
            self._run(*command, request.name, *self._where(request.home), *text)

    def keep_comment(self, url: str, marker: str, text: str, *, may_add: bool) -> None:
        """Rewrite our comment on this GitHub request. Anyone can copy a marker, so the author counts."""
        comments = self._listed("pr", "view", url, "--json", "comments", key="comments")
        ours = [each for each in comments if each.get("viewerDidAuthor") and each["body"].startswith(marker)]
        with _file_of(f"{marker}\n\n{text}") as file:
            if ours:
                fields = "-f", f"query={_EDIT_COMMENT}", "-f", f"id={ours[0]['id']}", "-F", f"body=@{file}"
                self._run("api", "graphql", "--hostname", urlsplit(url).netloc, *fields)
            elif may_add:
                self._run("pr", "comment", url, "--body-file", file)

    def _where(self, home: str) -> list[str]:
        """Among several remotes, either command would make a choice of its own."""
        return ["--repo", self._repository(home)] * (len(self._remotes) > 1)

    def _fork_owner(self, home: str) -> str:
        """Empty unless the remote that we push to is another repository than `home`."""
        ours = self._address(self.remote)
        return ours[1].partition("/")[0] if ours != self._address(home) else ""

    @contextmanager
    def _worded(self, body: str, title: str, target: str) -> Iterator[list[str]]:
        """The flags that give a request its text and target. An empty title or target is left out."""
        titled = ["--title", title] * bool(title)
        if self.program == "glab":
            yield [*["--target-branch", target] * bool(target), *titled, "--description", body, "--yes"]
            return
        with _file_of(body) as file:
            yield [*["--base", target] * bool(target), *titled, "--body-file", file]

    @cached_property
    def _remotes(self) -> list[str]:
        return self._ask("remote").split()

    @cached_property
    def _programs(self) -> list[str]:
        host = self._address(self.remote)[0]
        if "GITLAB_CI" in os.environ or "gitlab" in host:
            return ["glab"]
        return ["gh"] if "github" in host else ["gh", "glab"]

    @cached_property
    def _name(self) -> str:
        return next(filter(shutil.which, self._programs), self._programs[0])

    def _address(self, remote: str) -> tuple[str, str]:
        """Its host and its path there. A folder has no host, nor has an alias from the ssh settings."""
        url = self.setting(f"remote.{remote}.url")
        if not (found := _URL.fullmatch(url)) or found["host"] in ("", ".", ".."):
            return "", "/".join(Path(url.removesuffix(".git")).parts[-2:])
        host = found["host"].lower()
        public = re.search(r"\b(?:github|gitlab)\.com\b(?!\.)", host)
        return public[0] if public else host * ("." in host), found["path"]

    def _repository(self, remote: str) -> str:
        host, path = self._address(remote)
        return f"{'https://' * (self.program == 'glab')}{host}/{path}" if host else path

    def _ask(self, *arguments: str) -> str:
        return os.fsdecode(git(self.repo, *arguments, accept=(0, 1))).strip()

    def _git(self, *arguments: str) -> str:
        """The forge's command lends its login, where git has none of its own."""
        variables = {name: value for name, value in os.environ.items() if name.startswith(_NETWORK_VARIABLES)}
        settings = (
            f"credential.helper=!{self._name} auth git-credential",
            "http.lowSpeedLimit=1",
            f"http.lowSpeedTime={PATIENCE_SECONDS}",
        )
        options = [word for setting in settings for word in ("-c", setting)]
        variables["GIT_TERMINAL_PROMPT"] = "0"
        return os.fsdecode(git(self.repo, *options, *arguments, variables=variables))

    def _listed(self, *arguments: str, key: str = "") -> list[dict[str, Any]]:
        try:
            answer = json.loads(self._run(*arguments).strip() or "[]")
            return [dict(each) for each in (answer[key] if key else answer)]
        except (ValueError, TypeError, KeyError) as error:
            raise ForgeError(f"{self.program} gave a list that cannot be read: is it up to date?") from error

    def _run(self, *arguments: str) -> str:
        name = f"`{self.program} {arguments[0]} {arguments[1]}`"
        try:
            done = subprocess.run(
                [self.program, *arguments],
                cwd=self.repo,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=PATIENCE_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise ForgeError(f"{name} did not answer in {PATIENCE_SECONDS} s") from error
        if done.returncode:
            raise ForgeError(f"{name} failed: {headline(' '.join(done.stderr.split()), 400)}")
        return done.stdout


@contextmanager
def _file_of(text: str) -> Iterator[str]:
    with NamedTemporaryFile(prefix="debugloop-request-", suffix=".md") as file:
        Path(file.name).write_text(text, encoding="utf-8")
        yield file.name


def _url_in(output: str) -> str:
    if urls := [word for word in output.split() if word.startswith(("https://", "http://"))]:
        return urls[-1]
    raise ForgeError(f"the request has no address in what was printed: {headline(output, 200)}")
