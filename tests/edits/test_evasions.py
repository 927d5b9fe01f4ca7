"""What is no fix for a flaky test, and the real fixes that look like it."""

import pytest
from scripted import change

from debugloop.agent.edits.change import apply_reply
from debugloop.agent.edits.failing import Failing
from debugloop.agent.edits.policy import Answered
from debugloop.agent.host.refusal import EditRefusedError

BODIES = {
    "a.py": "def f(job):\n    %s\n",
    "test_a.py": "def test_f(job):\n    %s\n",
    "a.test.js": "test('f', async () => {\n  %s\n});\n",
    "a_test.go": "package a\nfunc TestF(t *testing.T) {\n\t%s\n}\n",
    "a.rs": "fn f() -> u8 {\n    %s\n}\n",
}
GO_CHECK = 'if got := F(); %s {\n\t\tt.Fatal("wrong")\n\t}'

EDITS = [
    (
        "a.py",
        "return job()",
        "for _ in range(3):\n        if value := job():\n            return value",
        "retries",
    ),
    (
        "a.py",
        "return job()",
        "while True:\n        try:\n            return job()\n        except KeyError:\n            log()",
        "retries",
    ),
    (
        "a.rs",
        "draw()",
        "for _ in 0..5 {\n        if draw() > 0 {\n            return 1;\n        }\n    }\n    0",
        "retries",
    ),
    ("a.test.js", "expect(f()).toBe(1);", "jest.retryTimes(3);\n  expect(f()).toBe(1);", "retries"),
    ("a.py", "time.sleep(0.1)", "time.sleep(0.5)", "waits_longer"),
    ("a.py", "job.join(timeout=1)", "job.join(timeout=30)", "waits_longer"),
    ("test_a.py", "assert job.done", "time.sleep(1)\n    assert job.done", "waits_longer"),
    ("a_test.go", "time.Sleep(50 * time.Millisecond)", "time.Sleep(time.Second)", "waits_longer"),
    ("a.test.js", "f();", "f();\n  await new Promise((done) => setTimeout(done, 99));", "waits_longer"),
    ("test_a.py", "assert job() > 0", "assert job() >= 0", "loosens_assertion"),
    ("test_a.py", "assert job() == 3", "assert job() in (2, 3)", "loosens_assertion"),
    ("test_a.py", "assert job() == 3", "assert job() == pytest.approx(3)", "loosens_assertion"),
    ("test_a.py", "assert job.seconds < 0.1", "assert job.seconds < 1", "loosens_assertion"),
    ("test_a.py", "job()\n    assert job.done", "job()", "loosens_assertion"),
    ("a.test.js", "expect(f()).toBe(1);", "expect(f()).toBeCloseTo(1);", "loosens_assertion"),
    ("a_test.go", GO_CHECK % "got != 3", GO_CHECK % "got < 3", "loosens_assertion"),
    ("a.py", "return random.random()", "random.seed(4)\n    return random.random()", "fixes_seed"),
    ("test_a.py", "assert job()", "random.seed(4)\n    assert job()", "may_fix_seed"),
    ("a.py", "grace = 1", "grace = 10", "may_wait_longer"),
    ("a.py", "return job()", "while (key := job()) in job.used:\n        job.clash()\n    return key", None),
    ("a.py", "time.sleep(0.1)", "job.join()", None),
    ("a.py", "return random.randrange(2)", "return random.randrange(1, 3)", None),
    ("test_a.py", "time.sleep(0.1)", "job.ready.wait(timeout=5)", None),
    ("test_a.py", "time.sleep(0.1)", "while not job.done:\n        time.sleep(0.01)", None),
    (
        "test_a.py",
        "time.sleep(0.1)",
        "for _ in range(500):\n        if job.done:\n            break\n        time.sleep(0.01)",
        None,
    ),
    ("test_a.py", "assert job() == [1, 2]", "assert sorted(job()) == [1, 2]", None),
    ("test_a.py", "self.assertEqual(job(), [1])", "self.assertCountEqual(job(), [1])", None),
    ("a.test.js", "expect(f()).toBe(1);", "expect(await f()).toBe(1);", None),
]


@pytest.mark.parametrize(("file", "old", "new", "expected"), EDITS)
def test_an_evasion_is_refused_only_for_a_flaky_test(workspace, file, old, new, expected):
    def rule(is_flaky):
        copy.restore()
        try:
            apply_reply(copy, reply, (), 0, Failing(copy, is_flaky=is_flaky), Answered())
        except EditRefusedError as error:
            return next((each.rule for each in getattr(error, "doubts", ())), error.rule)
        return None

    indent = BODIES[file].partition("%s")[0].rpartition("\n")[2]
    reply = change(file, indent + old, indent + new)
    copy = workspace({file: BODIES[file] % old}, allow_edits=[file])
    assert (rule(is_flaky=True), rule(is_flaky=False)) == (expected, None)
