"""Seeded faults against the command: kill -9, a misbehaving server and a full disk.

Each trial asserts what must survive. The tests run a few; benchmarks/faults.py runs many.
"""

import json
import os
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
from projects import DEBUGLOOP, Project, debugloop, start
from scripted import CutOff, Raw, ScriptedServer, analysis, change, conclusion, purpose_of, text_of
from shop import validate

# Two bugs; the second takes two steps in two files. One test leaves a child process behind.
FILES = {
    "prices.py": "def total(prices):\n    return sum(prices) + 1\n",
    "users.py": "def active(users):\n    return users[0]\n",
    "views.py": "from users import active\n\n\ndef login(users):\n    return active(users).id\n",
    "test_prices.py": "from prices import total\n\ndef test_total():\n    assert total([2, 3]) == 5\n",
    "test_views.py": """
        import subprocess
        from views import login

        def test_login():
            subprocess.Popen(["sleep", "60"])
            assert login([]) is None
        """,
}
SUM = change("prices.py", "    return sum(prices) + 1", "    return sum(prices)")
LOGIN = "test_views.py::test_login"
SUITE = f'[[case]]\nid = "login"\nrepo = "project"\ntests = ["{LOGIN}"]\n'
COMMANDS = {
    "fix": ["fix", LOGIN],
    "report": ["fix", "--bug", "../bug.md", "--bisect"],
    "triage": ["triage", "--fix", "--jobs", "2"],
    "eval": [
        "eval",
        "../suite.toml",
        "--variant",
        "default",
        "--repeats",
        "2",
        "--jobs",
        "2",
        "--out",
        "../out",
    ],
    "apply": ["apply"],
}


def answer(request):
    """Follows from the request alone, so that a repeated call gets the same answer."""
    text = text_of(request)
    if purpose_of(request) == "write_test":
        return change("test_prices.py", "", "def test_single():\n    assert total([1]) == 1")
    if purpose_of(request) == "check_test":
        return '{"valid": true}'
    if purpose_of(request) != "change":
        return conclusion() if purpose_of(request) == "conclude" else analysis()
    if "test_single" in text:  # A planned change.
        needless = change("views.py", "from users import active", "from users import active\nSPARE = 1")
        return f"PLAN: both\n{SUM}{needless}"
    if "test_login" not in text:
        return SUM
    if "AttributeError" in text:
        return change(
            "views.py", "    return active(users).id", '    return getattr(active(users), "id", None)'
        )
    return change("users.py", "    return users[0]", "    return users[0] if users else None")


class Trial:
    """One fresh project, with its own temporary folder and a mark that every child process inherits."""

    def __init__(self, folder, url):
        self.folder, self.temporary = folder, folder / "tmp"
        earlier = FILES | {"prices.py": FILES["prices.py"].replace(" + 1", "")}
        self.project = Project.create(folder / "project", earlier)
        self.project.write(FILES)
        self.project.commit("Add a fee")
        (folder / "bug.md").write_text("total([1]) gives 2")
        self.project.write({"notes.txt": "uncommitted work"})
        self.temporary.mkdir()
        (folder / "suite.toml").write_text(SUITE)
        self.before = self.project.snapshot()
        self.variables = {
            "OPENAI_BASE_URL": url,
            "DEBUGLOOP_MODEL": "scripted",
            "TMPDIR": str(self.temporary),
        }
        self.variables["FAULT_TRIAL"] = str(folder)

    def run(self, *arguments):
        return debugloop(*arguments, "--json", cwd=self.project.path, **self.variables)

    def start(self, arguments):
        """With its libraries loaded, as in `run`, so that no kill is spent on their import."""
        return start(*arguments, cwd=self.project.path, **self.variables)

    def sessions(self):
        return sorted(self.folder.glob("project/.debugloop/sessions/*/session.json")) + sorted(
            self.folder.glob("out/sessions/*/session.json")
        )

    def check_intact(self):
        for file in self.sessions():
            validate(json.loads(file.read_text()))
        assert self.project.snapshot() == self.before, "the user's files changed"

    def strays(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("FAULT_TRIAL") == str(self.folder):
                    found.append(process.cmdline())
        return found

    def wait_for_quiet(self):
        deadline = time.monotonic() + 10
        while self.strays() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert self.strays() == [], "processes were left behind"

    def finish(self, command):
        """Run or resume the command to its end. Returns the patches that it made."""
        done = self.run(
            *(["resume"] if COMMANDS[command][0] == "fix" and self.sessions() else COMMANDS[command])
        )
        assert done.status == 0, done.text
        self.check_intact()
        self.wait_for_quiet()
        files = (
            self.folder.glob("out/sessions/*/fix.patch")
            if command == "eval"
            else [Path(done.json["patch_file"])]
        )
        return [file.read_bytes() for file in files]


class Campaign:
    def __init__(self, folder, server, random):
        self.folder, self.server, self.random = folder, server, random
        self.trials = 0
        self.undisturbed = {}
        server.answer = answer

    def trial(self, url=None):
        self.trials += 1
        return Trial(self.folder / str(self.trials), url or self.server.url)

    def reference(self, command):
        """A trial in which nothing goes wrong, the seconds that it takes, and its patches."""
        if command not in self.undisturbed:
            trial, began = self.trial(), time.monotonic()
            patches = trial.finish(command)
            assert patches and all(patches)
            self.undisturbed[command] = trial, time.monotonic() - began, patches
        return self.undisturbed[command]

    def kill(self, command):
        """Returns whether the process was still running when the signal came."""
        if command == "apply":
            return self.kill_apply()
        _, seconds, patches = self.reference(command)
        trial = self.trial()
        landed = self.kill_within(trial.start(COMMANDS[command]), seconds)
        trial.check_intact()
        assert trial.finish(command) == patches, "the resumed run reached another patch"
        return landed

    def kill_apply(self):
        def prepared():
            trial = self.trial()
            shutil.copytree(
                self.reference("fix")[0].project.path / ".debugloop", trial.project.path / ".debugloop"
            )
            return trial

        def files(trial):
            return {
                name: data for name, data in trial.project.snapshot().items() if not name.startswith(".git")
            }

        if "apply" not in self.undisturbed:
            trial, began = prepared(), time.monotonic()
            assert len(trial.run("apply").json["applied"]) == 2
            self.undisturbed["apply"] = time.monotonic() - began, files(trial)
        seconds, after = self.undisturbed["apply"]
        trial = prepared()
        before = files(trial)
        landed = self.kill_within(trial.start(["apply"]), seconds, after=seconds / 2)
        if not landed:  # It may have been timed under load, and a kill that is always late proves nothing.
            self.undisturbed["apply"] = 0.9 * seconds, after
        trial.wait_for_quiet()
        assert files(trial) in (before, after), "half of the patch was applied"
        assert trial.run("apply").status == 0 and files(trial) == after
        return landed

    def kill_within(self, process, seconds, after=0):
        with process, suppress(subprocess.TimeoutExpired):
            process.wait(self.random.uniform(after, seconds))
        return process.returncode == -9

    def bad_server(self):
        """Half of the first ten replies are faults."""
        faults = [
            Raw(),
            Raw(body={}, delay=3),
            Raw(429, {"error": {"code": "rate_limit_exceeded"}}, {"retry-after-ms": "50"}),
            Raw(500, b"\xff\x00"),
            Raw(body=b"<html>proxy</html>", headers={"Content-Type": "text/html"}),
            Raw(body={"choices": None}),
            CutOff("users.py\n<<<<<<< SEARCH\n    return users[0]\n=======\n    ret"),
            "\x00\x1b[2J{{{ \ud800",
        ]
        with ScriptedServer(answer) as server:
            server.script(
                *(self.random.choice(faults) if self.random.random() < 0.5 else answer for _ in range(10))
            )
            trial = self.trial(server.url)
            trial.variables["DEBUGLOOP_REQUEST_TIMEOUT"] = "2"
            done = trial.run(*COMMANDS["fix"])
            assert done.status in (0, 4), done.text
            trial.check_intact()
            server.replies.clear()
            assert trial.finish("fix") == self.reference("fix")[2]

    def full_disk(self):
        """A small file system holds the sessions, or the copy. Returns whether it did fill up."""
        trial = self.trial()
        state = trial.project.path / ".debugloop"
        small, size = self.random.choice([(state, 160_000), (trial.temporary, 14_000_000)])
        small.mkdir(exist_ok=True)
        saved = trial.folder / "saved"
        script = (
            f"{shlex.join([DEBUGLOOP, *COMMANDS['fix']])}; status=$?; cp -a {state} {saved}; exit $status"
        )
        mount = [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--size",
            str(self.random.randint(4096, size)),
            "--tmpfs",
            small,
        ]
        done = subprocess.run(
            [*mount, "sh", "-c", script],
            cwd=trial.project.path,
            env=os.environ | trial.variables,
            capture_output=True,
            text=True,
        )
        assert saved.exists() and "Traceback (most recent" not in done.stderr, done.stderr
        shutil.copytree(saved, state, dirs_exist_ok=True)
        trial.check_intact()
        assert trial.finish("fix") == self.reference("fix")[2], done.stderr
        return done.returncode != 0
