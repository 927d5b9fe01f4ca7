"""Each runner's own update, kept to the snapshots that a patch changes."""

import subprocess

import pytest
from node_projects import shop, spec
from scripted import analysis, change, conclusion, text_of
from tiny_env import make_virtualenv

from debugloop.agent.frameworks.node.inline_snapshots import with_new_snapshots

SPEC = """
    it("same", () => expect(cart.count([5, 6])).toMatchSnapshot());
    it("same", () => {
      expect(cart.total([5, 6])).toMatchSnapshot();
      expect({ total: cart.total([7, 8]) }).toMatchSnapshot("more");
    });
    it("target", () => expect([cart.total([1, 2, 4])]).toMatchSnapshot());
    it("unasked", () => expect(cart.total([1, 1])).toMatchSnapshot());
    it("inline", () => {
      expect( {a:cart.total([5, 6]), b:'x'} ).toMatchInlineSnapshot(`
        {
          "a": 6,
          "b": "x",
        }
      `);
    });
"""
ENTRIES = """
exports[`gone 1`] = `0`;

exports[`same 1`] = `2`;

exports[`same 2`] = `6`;

exports[`same%smore 1`] = `
{
  "total": 8,
}
`;

exports[`target 1`] = `
[
  7,
]
`;

exports[`unasked 1`] = `50`;
"""
TO_FILE = 'it("file", () => expect(`Total: ${cart.total([5, 6])}`).toMatchFileSnapshot("receipt.txt"));\n'
SNAP = "__snapshots__/cart.test.js.snap"


@pytest.mark.needs("npm packages")
@pytest.mark.matrix
@pytest.mark.parametrize(
    ("runner", "header", "joint"),
    [
        ("jest", "// Jest Snapshot v1, https://goo.gl/fbAQLP\n", ": "),
        ("vitest", "// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html\n", " > "),
    ],
    ids=["jest", "vitest"],
)
def test_jest_and_vitest(project, server, runner, header, joint):
    tests, stored = spec(runner, SPEC) + TO_FILE * (runner == "vitest"), header + ENTRIES % joint
    if runner == "vitest":
        stored = stored.replace("exports[`same 1`] = `2`;\n\nexports[`same 2`] = `6`;\n\n", "").replace(
            "exports[`target", "exports[`same 1`] = `2`;\n\nexports[`same 2`] = `6`;\n\nexports[`target"
        )
    repo = shop(
        project, runner, {"cart.test.js": tests, SNAP: stored, "receipt.txt": "Total: 6"}, f"{runner} -u"
    )
    server.script(analysis(), change("cart.js", "prices.slice(1)", "prices"), "CONFIRM", conclusion())
    done = repo.run("fix", "cart.test.js::target", "--update-snapshots", "--apply", "--json")

    files = [SNAP, "cart.test.js", *["receipt.txt"] * (runner == "vitest")]
    assert (done.status, done.json["snapshots"]) == (0, files), done.text
    assert "-  7,\n+  6," in text_of(server.requests[0]) and '+  "total": 15' in text_of(server.requests[2])
    assert repo.read(SNAP) == stored.replace("`6`", "`11`").replace(": 8", ": 15")
    assert repo.read("cart.test.js") == tests.replace('"a": 6', '"a": 11')
    assert repo.read("receipt.txt") == ("Total: 11" if runner == "vitest" else "Total: 6")


TESTS = """
    import cart
    from syrupy.extensions.json import JSONSnapshotExtension
    from syrupy.extensions.single_file import SingleFileSnapshotExtension

    def test_target(snapshot):
        assert [cart.total([1, 2, 4])] == snapshot

    def test_unasked(snapshot):
        assert cart.total([25, 25]) == snapshot

    def test_several(snapshot):
        assert cart.total([5, 6]) == snapshot
        assert snapshot(name="more") == {"total": cart.total([7, 8])}

    def test_files(snapshot):
        assert [cart.total([5, 6])] == snapshot.use_extension(JSONSnapshotExtension)
        assert bytes([0, 255, cart.total([5, 6])]) == snapshot.use_extension(SingleFileSnapshotExtension)

    def test_gone(snapshot):
        assert 0 == snapshot
"""


@pytest.mark.matrix_after(1)
@pytest.mark.parametrize(
    ("options", "has_obsolete"), [("", False), ("--snapshot-update", True), ("-n 2", False), ("", True)]
)
def test_syrupy(project, server, options, has_obsolete):
    repo = project(
        {".gitignore": "__pycache__\n.*\n", "cart.py": "def total(prices):\n    return sum(prices[1:])\n"}
    )
    repo.write({"test_cart.py": TESTS})
    make_virtualenv(repo.path / ".venv", "syrupy", "pytest-xdist", "execnet")
    subprocess.run([".venv/bin/python", "-m", "pytest", "--snapshot-update"], cwd=repo.path, check=True)
    ambr, own = "__snapshots__/test_cart.ambr", "__snapshots__/test_cart/test_files"
    stored = repo.read(ambr).replace("    6,", "    7,").replace("  25\n", "  3\n")
    repo.write(
        {ambr: stored, "test_cart.py": TESTS.partition("    def test_gone")[0] if has_obsolete else TESTS}
    )
    repo.write({"pytest.ini": f"[pytest]\naddopts = {options}"})
    repo.commit()
    server.script(analysis(), change("cart.py", "prices[1:]", "prices"), "CONFIRM", conclusion())
    done = repo.run("fix", "test_cart.py::test_target", "--update-snapshots", "--apply", "--json")

    assert (done.status, done.json["snapshots"]) == (0, [ambr, f"{own}.json", f"{own}.raw"]), done.text
    assert "-  7,\n+  6," in text_of(server.requests[0]) and "+    'total': 15" in text_of(server.requests[2])
    assert (
        repo.read(ambr) == stored.replace("  6\n", "  11\n").replace(": 8", ": 15") and "test_gone" in stored
    )
    assert (repo.path / f"{own}.raw").read_bytes() == bytes([0, 255, 11])


def test_syrupy_adds_no_failure_of_the_command_to_that_of_a_test(project, rig):
    repo = project({"test_a.py": "def test_fails(): assert 1 == 2"})
    make_virtualenv(repo.path / ".venv", "syrupy")
    assert rig(repo).run().having("failed") == ["test_a.py::test_fails"]


@pytest.mark.parametrize(
    ("old", "new", "taken"),
    [
        (
            "f( 'a' ).toMatchInlineSnapshot('1')",
            'f("a").toMatchInlineSnapshot(`2`);',
            "f( 'a' ).toMatchInlineSnapshot(`2`)",
        ),
        (
            "\tf().toMatchInlineSnapshot({ é }, `1`); // x\r\n",
            "f().toMatchInlineSnapshot({é}, `\n[\n\n  2,\n]\n`);\n",
            "\tf().toMatchInlineSnapshot({ é }, `\r\n\t\t[\r\n\r\n\t\t  2,\r\n\t\t]\r\n\t`); // x\r\n",
        ),
        ("f().toMatchInlineSnapshot()", "f().toMatchInlineSnapshot(`2`)", "f().toMatchInlineSnapshot()"),
        ("const built = 1;", "const built = 2;", "const built = 2;"),
    ],
)
def test_only_the_snapshots_are_taken_from_a_test_file(old, new, taken):
    assert with_new_snapshots("a.test.ts", old.encode(), new.encode()).decode() == taken


@pytest.mark.needs("npm packages")
@pytest.mark.matrix
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_inline_snapshot_that_outgrows_its_line_is_formatted(project, server, ending):
    short = '  expect("x".repeat(cart.total([70, 1]))).toMatchInlineSnapshot(`"x"`);'
    long = f'  expect("x".repeat(cart.total([70, 1]))).toMatchInlineSnapshot(\n    `"{"x" * 71}"`,\n  );'
    head = 'import { expect, it } from "vitest";\nimport cart from "./cart.js";\n'
    tests = f'{head}it("bar", () => {{\n{short}\n}});\n'
    files = {"bar.test.js": tests.replace("\n", ending).encode(), ".prettierrc": '{"endOfLine": "auto"}'}
    repo = shop(project, "vitest", files, "prettier --check bar.test.js && vitest")
    server.script(analysis(), change("cart.js", "prices.slice(1)", "prices"), "CONFIRM", conclusion())
    done = repo.run("fix", "--update-snapshots", "--apply", "--json")
    assert (done.status, done.json["warnings"]) == (0, []), done.text
    assert (repo.path / "bar.test.js").read_bytes() == tests.replace(short, long).replace(
        "\n", ending
    ).encode()
