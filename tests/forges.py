"""A bare remote, and stand-ins for gh and glab that keep their requests in a file."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp
from types import MappingProxyType

from projects import Project

from debugloop.agent.host.masking import Masker
from debugloop.agent.workspace.delivery import Deliverer, Description, Destination, Wording

STAND_IN = """
import json, os, sys
from pathlib import Path

store = Path(sys.argv[0]).with_name("requests.json")
requests, words = json.loads(store.read_text()), sys.argv[1:]
if "FORGE_DOWN" in os.environ:
    sys.exit("HTTP 502")
value = lambda *flags: next((words[words.index(flag) + 1] for flag in flags if flag in words), None)
if words[1] in ("view", "comment", "graphql"):
    file = store.with_name("comments.json")
    comments = json.loads(file.read_text())
    if words[1] == "view":
        print(json.dumps({"comments": comments}))
    elif "FORGE_READ_ONLY" in os.environ:
        sys.exit("Resource not accessible by integration")
    elif words[1] == "comment":
        body = Path(value("--body-file")).read_text()
        comments.append({"id": f"c{len(comments)}", "body": body, "viewerDidAuthor": True})
    else:
        [found] = [each for each in comments if f"id={each['id']}" in words]
        found["body"] = Path(value("-F").removeprefix("body=@")).read_text()
    file.write_text(json.dumps(comments))
    sys.exit()
head = value("--head") or ""
branch = value("--source-branch") or head.rpartition(":")[2]
if words[1] == "list":
    asked = branch, value("--repo")
    print(json.dumps([each for each in requests if (each["branch"], each["repo"]) == asked]))
    sys.exit()
body = value("--description") or Path(value("--body-file")).read_text()
text = {"body": body, "description": body} | ({"title": value("--title")} if "--title" in words else {})
if words[1] == "create":
    url = f"https://forge.invalid/requests/{len(requests) + 1}"
    base = value("--base", "--target-branch")
    requests.append({"branch": branch, "base": base, "url": url, "web_url": url, "iid": len(requests) + 1})
    print(f"Created\\n{url}")
    is_fork = head not in ("", branch, value("--repo"))
    requests[-1].update(text, head=head, repo=value("--repo"), isCrossRepository=is_fork)
    requests[-1].update(headRepositoryOwner={"login": head.partition(":")[0]})
    requests[-1].update(source_project_id=int(is_fork), target_project_id=0)
else:
    [found] = [each for each in requests if words[2] in (each["url"], str(each["iid"]))]
    found.update(text, edited=True)
store.write_text(json.dumps(requests))
"""


class Forge:
    def __init__(self, repo, monkeypatch, program="gh"):
        self.folder, self.remote = repo.path.parent / "forge", repo.path.parent / "remote.git"
        self.folder.mkdir()
        (self.folder / "requests.json").write_text("[]")
        (self.folder / "comments.json").write_text("[]")
        (self.folder / program).write_text(f"#!{sys.executable} -IS{STAND_IN}")
        (self.folder / program).chmod(0o755)
        monkeypatch.setenv("PATH", f"{self.folder}{os.pathsep}{os.environ['PATH']}")
        (monkeypatch.setenv if program == "glab" else monkeypatch.delenv)(
            "GITLAB_CI", "" if program == "gh" else "1"
        )
        repo.git("clone", "-q", "--bare", ".", str(self.remote))
        repo.git("remote", "add", "origin", str(self.remote))

    @property
    def requests(self):
        return json.loads((self.folder / "requests.json").read_text())

    @property
    def comments(self):
        return json.loads((self.folder / "comments.json").read_text())

    def build_of(self, branch):
        """A fresh, shallow clone."""
        path = Path(mkdtemp(dir=self.folder.parent))
        self.git("clone", "-q", "--depth=1", "-b", branch, f"file://{self.remote}", str(path))
        return Project(path)

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.remote, text=True).strip()

    def trial_merge(self, repo, depth=1):
        """A shallow checkout of `feature` merged into `main`, as the build of a pull request gets it."""
        repo.git("push", "-q", "origin", "main", "feature")
        repo.git("switch", "-q", "--detach", "main")
        repo.git("merge", "-q", "--no-ff", "-m", "Trial merge", "feature")
        repo.git("push", "-q", "origin", "HEAD:refs/pull/1/merge")
        build = Project(repo.path.with_name("build"))
        repo.git("init", "-q", str(build.path))
        build.git("remote", "add", "origin", f"file://{self.remote}")
        build.git("fetch", "-q", f"--depth={depth}", "origin", "refs/pull/1/merge")
        build.git("switch", "-q", "--detach", "FETCH_HEAD")
        return build


class Trusting:
    """A judge that runs no test, for what git alone decides."""

    digests = MappingProxyType({})

    def fault_of(self, draft):
        return ""


def deliver(path, patch, branch="", pr=False, message="Mend it"):
    description = Description(lambda _: Wording(message, message, "Why"), "test_it")
    return Deliverer(path, patch, Trusting(), Masker(), 2).deliver(
        Destination(False, branch, pr), description
    )
