"""From a bug report to a test and a fix, with Jest, Go and cargo."""

import json

import pytest
from needs import require
from node_projects import manifest, with_tools
from scripted import analysis, change, conclusion, text_of

pytestmark = pytest.mark.matrix

REPORT = "# Third price is dropped\n\n`total` of 1, 2 and 3 gives 3. I expected 6.\n"
VALID = json.dumps({"reason": "It is the sum.", "valid": True, "impact": "high", "steps": ["Add three."]})
JEST = {
    "package.json": manifest("jest"),
    "cart.js": "function total(prices) {\n  return prices.slice(0, 2).reduce((a, b) => a + b);\n}\n"
    "module.exports = { total };\n",
    "cart.test.js": 'const { total } = require("./cart");\n\n'
    'it("two", () => {\n  expect(total([1, 2])).toBe(3);\n});\n',
}
GO = {
    "go.mod": "module example.com/shop\n\ngo 1.19\n",
    "cart.go": "package shop\n\nfunc total(prices ...int) (sum int) {\n"
    "\tfor _, price := range prices[:2] {\n\t\tsum += price\n\t}\n\treturn\n}\n",
    "cart_test.go": 'package shop\n\nimport "testing"\n\n'
    "func TestTwo(t *testing.T) {\n\tif total(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n",
}
CARGO = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn total(prices: &[i32]) -> i32 {\n    prices.iter().take(2).sum()\n}\n\n"
    "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
    "    #[test]\n    fn two() {\n        assert_eq!(total(&[1, 2]), 3);\n    }\n}\n",
}


def adding(file, code):
    return f"{file}\n<<<<<<< SEARCH\n=======\n{code}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("files", "test", "written", "fault"),
    [
        (
            JEST,
            adding("cart.test.js", 'it("three", () => {\n  expect(total([1, 2, 3])).toBe(6);\n});'),
            "cart.test.js::three",
            ("cart.js", ".slice(0, 2)"),
        ),
        (
            GO,
            adding(
                "cart_test.go",
                "func TestThree(t *testing.T) {\n\tif total(1, 2, 3) != 6 {\n\t\tt.Fail()\n\t}\n}",
            ),
            "example.com/shop::TestThree",
            ("cart.go", "[:2]"),
        ),
        (
            CARGO,
            # The form that the request offers, though the file's end lies outside its test module.
            adding(
                "src/lib.rs",
                "    #[test]\n    fn three() {\n        assert_eq!(total(&[1, 2, 3]), 6);\n    }",
            ),
            "src/lib.rs::tests::three",
            ("src/lib.rs", ".take(2)"),
        ),
    ],
    ids=["jest", "go", "cargo"],
)
def test_a_report_ends_in_a_test_and_a_fix(project, server, files, test, written, fault):
    require("go" if files is GO else "cargo" if files is CARGO else "npm packages")
    repo, (source, surplus) = with_tools(project, files) if files is JEST else project(files), fault
    [line] = [line for line in files[source].splitlines() if surplus in line]
    weakening = change(
        test.partition("\n")[0], *(next(filter(lambda line: "6" in line, test.splitlines())), "")
    )
    mistaken = test.replace("total(", "totl(")
    fix = change(source, line, line.replace(surplus, ""))
    server.script(mistaken, test, VALID, analysis(), weakening, fix, conclusion())
    (report := repo.path.with_name("bug.md")).write_text(REPORT)

    done = repo.run("fix", "--bug", report, "--apply", "--json")

    assert (done.status, done.json["written_tests"]) == (0, [written]), done.text
    first, second, *_, after_refusal, _ = map(text_of, server.requests)
    assert line in first and "two" in first.lower().partition("## tests")[2]
    assert "totl" in second.partition("Reason:")[2]
    assert "read-only" in after_refusal or "Leave tests as they are" in after_refusal
    assert surplus not in repo.read(source) and "three" in repo.read(test.partition("\n")[0]).lower()
