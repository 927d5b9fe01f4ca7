"""What Rust's outline says of types, and of tests that a macro makes or a model adds."""

from debugloop.agent.languages.registry import language_of


def outline(text):
    return language_of("lib.rs").outline("lib.rs", text)


def test_a_type_is_code_only_if_it_holds_a_value():
    text = """mod parse;
        #[derive(Debug)]
        struct Plain { a: u8 } // a = "1"
        enum Numbered { A = 1 }
        #[serde(rename_all = "lowercase")]
        struct Renamed { a: u8 }
    """
    assert [unit.name for unit in outline(text).units if unit.kind == "statement"] == ["Numbered", "Renamed"]


def test_a_macros_call_stands_for_the_test_that_it_makes():
    found = outline("case!(adds_more, 1);\ncase!(\n    adds,\n    2\n);\n")
    assert found.titled_test("tests/a.rs::sums::adds", []) == range(2, 6)
    assert found.titled_test("tests/a.rs::sums::absent", []) is None


def test_a_new_test_goes_into_the_test_module_unless_it_brings_its_own():
    found = outline("#[cfg(test)]\nmod tests {\n    use super::*;\n}\n\nfn late() {}\n")
    assert found.place_for(["#[test]", "fn adds() {}"]) == 3
    assert found.place_for(["#[cfg(test)]", "mod more {}"]) == 6
    assert outline("#[cfg(test)]\nmod tests;\n").place_for(["#[test]", "fn adds() {}"]) == 2
