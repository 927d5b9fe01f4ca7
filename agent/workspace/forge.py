"""Pull requests on GitHub and merge requests on GitLab, through their own commands."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from ..domain.errors import UsageError
from ..domain.text import headline
from ..host.git import enclosing_top, git

PATIENCE_SECONDS = 120
_BRANCH_VARIABLES = (
    *("GITHUB_HEAD_REF", "GITHUB_REF_NAME"),
    *("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"),
)
_NETWORK_VARIABLES = ("GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_")


class ForgeError(UsageError):
    """The remote or the forge's command refused."""


@dataclass(frozen=True)
class Forge:
    repo: Path
    remote: str
    program: str
    base: str
    """The branch that was being worked on; empty if there is none."""

    @classmethod
    def of(cls, repo: Path) -> "Forge":
        """Raises UsageError if no request could be opened from this repository."""
        if not enclosing_top(repo.resolve()):
            raise UsageError(f"--pr needs a git repository, and {repo} is in none")

        def ask(*arguments: str) -> str:
            return os.fsdecode(git(repo, *arguments, accept=(0, 1))).strip()

        remotes, branch = ask("remote").split(), ask("branch", "--show-current")
        keys = f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"
        wanted = [*(ask("config", key) for key in keys if branch), "origin", *remotes[: len(remotes) == 1]]
        if not (remote := next((each for each in wanted if each in remotes), "")):
            raise UsageError("--pr needs a remote to push to: add one called origin")
        url = ask("config", f"remote.{remote}.url").lower().rpartition("@")[2].removeprefix("https://")
        host = url.partition("/")[0]
        programs = ["gh"] if "github" in host else ["glab"] if "gitlab" in host else ["gh", "glab"]
        programs = ["glab"] if "GITLAB_CI" in os.environ else programs
        if not (program := next(filter(shutil.which, programs), "")):
            raise UsageError(f"--pr needs the command {' or '.join(programs)}: install it, and log in")
        return cls(repo, remote, program, branch or next(filter(None, map(os.getenv, _BRANCH_VARIABLES)), ""))

    def tip(self, branch: str) -> str:
        """The commit that the remote has there, if any."""
        ref = f"refs/heads/{branch}"
        rows = map(str.split, self._git("ls-remote", self.remote, ref).splitlines())
        return next((commit for commit, name in rows if name == ref), "")

    def fetch(self, branch: str) -> None:
        self._git(
            "fetch", "--no-tags", "--no-recurse-submodules", "--refmap=", self.remote, f"refs/heads/{branch}"
        )

    def push(self, commit: str, branch: str) -> None:
        self._git("push", "--no-follow-tags", self.remote, f"{commit}:refs/heads/{branch}")

    def request(self, branch: str, title: str, body: str) -> str:
        """Open the branch's request, or update the one that is open. Gives its URL."""
        base = self.base if self.base and self.tip(self.base) else ""
        if self.program == "glab":
            text = "--title", title, "--description", body, "--yes"
            found = self._listed("mr", "list", "--source-branch", branch, "--output", "json")
            for each in found:
                if each.get("source_project_id") == each.get("target_project_id"):
                    self._run("mr", "update", str(each.get("iid")), *text)
                    return str(each.get("web_url"))
            target = ["--target-branch", base] if base else []
            return _url_in(self._run("mr", "create", "--source-branch", branch, *target, *text))
        with NamedTemporaryFile(prefix="debugloop-request-", suffix=".md") as file:
            Path(file.name).write_text(body, encoding="utf-8")
            named = "--title", title, "--body-file", file.name
            fields = "url,isCrossRepository"
            # Anyone may open a request from a branch of the same name in a fork.
            for each in self._listed("pr", "list", "--head", branch, "--state", "open", "--json", fields):
                if not each.get("isCrossRepository"):
                    self._run("pr", "edit", str(each.get("url")), *named)
                    return str(each.get("url"))
            return _url_in(
                self._run("pr", "create", "--head", branch, *["--base", base] * bool(base), *named)
            )

    def _git(self, *arguments: str) -> str:
        """The forge's command lends its login, where git has none of its own."""
        variables = {name: value for name, value in os.environ.items() if name.startswith(_NETWORK_VARIABLES)}
        settings = (
            f"credential.helper=!{self.program} auth git-credential",
            "http.lowSpeedLimit=1",
            f"http.lowSpeedTime={PATIENCE_SECONDS}",
        )
        options = [word for setting in settings for word in ("-c", setting)]
        variables["GIT_TERMINAL_PROMPT"] = "0"
        return os.fsdecode(git(self.repo, *options, *arguments, stdin=b"", accept=(0,), **variables))

    def _listed(self, *arguments: str) -> list[dict[str, object]]:
        try:
            return [dict(each) for each in json.loads(self._run(*arguments).strip() or "[]")]
        except (ValueError, TypeError) as error:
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


def _url_in(output: str) -> str:
    if urls := [word for word in output.split() if word.startswith(("https://", "http://"))]:
        return urls[-1]
    raise ForgeError(f"the request has no address in what was printed: {headline(output, 200)}")
