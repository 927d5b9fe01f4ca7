"""A bare remote, and stand-ins for gh and glab that keep their requests in a file."""

import json
import os
import subprocess
import sys

STAND_IN = """
import json, os, sys
from pathlib import Path

store = Path(sys.argv[0]).with_name("requests.json")
requests, words = json.loads(store.read_text()), sys.argv[1:]
if "FORGE_DOWN" in os.environ:
    sys.exit("HTTP 502")
value = lambda *flags: next((words[words.index(flag) + 1] for flag in flags if flag in words), None)
branch = value("--head", "--source-branch")
if words[1] == "list":
    print(json.dumps([each for each in requests if each["branch"] == branch]))
    sys.exit()
text = {"title": value("--title"), "body": value("--description") or Path(value("--body-file")).read_text()}
if words[1] == "create":
    url = f"https://forge.invalid/requests/{len(requests) + 1}"
    base = value("--base", "--target-branch")
    requests.append({"branch": branch, "base": base, "url": url, "web_url": url, "iid": len(requests) + 1})
    print(f"Created\\n{url}")
    requests[-1].update(text)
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

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.remote, text=True).strip()
