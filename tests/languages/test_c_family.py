"""C and C++: their outlines, what leads from a test to its subject, and what an edit may do."""

import pytest
from scripted import change

from debugloop.agent.domain.results import CaseResult, Failure, Frame, SuiteRun
from debugloop.agent.edits.change import EditRefusedError, apply_reply
from debugloop.agent.edits.failing import Failing
from debugloop.agent.evidence.clues import Clues
from debugloop.agent.evidence.codebase import Codebase
from debugloop.agent.languages.registry import language_of

CART = """\
#include "cart.h"
#define TWICE(x) (2 * (x))

namespace shop {
static const int RATES[] = {1, 2};

template <class T>
T Box<T>::get() const { return value; }

Cart::Cart() : size(0) {}
Cart::~Cart() {}
bool Cart::operator==(const Cart &other) const { return size == other.size; }

SHOP_API int Cart::total(int price) NOEXCEPT {
#ifdef ROUNDED
  price = round(price);
#endif
  return price - size;
}
}
"""
HEADER = """\
#ifndef CART_H
#define CART_H
#ifdef __cplusplus
extern "C" {
#endif
PUBLIC(char *) name_of(int id) { return 0; }
int declared(int id);
#ifdef __cplusplus
}
#endif

BEGIN_NAMESPACE
class SHOP_API Cart : public Base {
 public:
  int total(int price);
#if FAST
  int &count(int a) {
#else
  int &count(long a) {
#endif
    return size;
  }
  int size = 0;
};
END_NAMESPACE
#endif
"""
ADD = """\
#include <assert.h>

int twice(int a) {
  return 2 * a;
}

int add(int a, int b) {
  return a - b;
}
"""
INLINE = (
    ADD + '\nTEST_CASE("adds two") {\n  CHECK(add(1, 1) == 2);\n}\n\nTEST(Sums, doubles) {\n  twice(1);\n}\n'
)
CMAKE = """\
project(shop C)
enable_testing()
set(FLAGS -Wall)
add_library(shop add.c)  # The library.
add_executable(sums tests/sums.c)
target_link_libraries(sums shop)
add_test(NAME sums COMMAND sums)
"""


def names(path, text, kind):
    return [unit.name for unit in language_of(path).outline(path, text).units if unit.kind == kind]


def rule(copy, reply):
    run = SuiteRun(command="ctest", kind="any", results={"a": CaseResult(id="a", status="failed")})
    try:
        apply_reply(copy, reply, failing=Failing(copy, run, run))
    except EditRefusedError as error:
        return error.rule
    return None


def test_functions_are_named_as_they_are_declared():
    assert names("add.c", ADD, "function") == ["twice", "add"]
    assert names("cart.cpp", CART, "function") == [
        *("TWICE", "Box.get", "Cart.Cart", "Cart.~Cart", "Cart.operator==", "Cart.total")
    ]
    assert names("cart.cpp", CART, "statement") == ["RATES"]


def test_macros_and_conditions_hide_no_function():
    assert names("cart.h", HEADER, "function") == ["name_of", "Cart.count"]
    assert "Cart.size" in names("cart.h", HEADER, "statement")
    assert not language_of("cart.h").faults(HEADER.splitlines())


def test_a_long_row_of_macros_is_read():
    text = "int f(void)\n" + "__DEFINE_ALL_THREE(a)\n" * 300 + "+ 1;\nint g(void) { return 1; }\n"
    assert "g" in names("a.h", text, "function")


@pytest.mark.parametrize(
    ("test", "head", "opener"),
    [
        ("sums", "int add(int, int);", "int main(void)"),
        ("Sums.adds", "#include <shop/all.h>", "TEST_F(Sums, adds)"),
        ("adds two", '#include "../include/shop/all.h"', 'TEST_CASE("adds two", "[sums]")'),
    ],
)
def test_a_test_leads_to_the_function_that_it_calls(workspace, test, head, opener):
    files = {
        "src/sums.cpp": ADD,
        "src/other.cpp": "int other() {\n  return 1;\n}\n",
        "include/shop/all.h": "int add(int, int);\n",
        "tests/all.cpp": f"{head}\n{opener} {{\n  check(add(2, 2) == 4);\n}}\n",
    }
    failure = Failure(type="Failed", frames=[Frame(file="tests/all.cpp", line=3)])
    clues = Clues(Codebase(workspace(files)), test, failure, "", None)
    assert clues.source.lines == range(2, 5)
    assert [unit.label for unit in clues.depths] == ["src/sums.cpp::add"]
    assert "src/other.cpp" not in {unit.file for unit in clues.candidates}


def test_a_header_leads_to_its_implementation(workspace):
    codebase = Codebase(workspace({"include/cart.h": HEADER, "src/cart.cpp": CART}))
    assert codebase.imports("include/cart.h") == ["src/cart.cpp"]
    assert codebase.imports("src/cart.cpp") == ["include/cart.h"]


def test_a_whole_function_takes_its_place_with_its_include(workspace):
    copy = workspace({"add.c": ADD})
    code = "#include <stdlib.h>\n\nint add(int a, int b) {\n  return abs(a) + b;\n}"
    apply_reply(copy, f"add.c::add\n```c\n{code}\n```")
    assert copy.read("add.c") == ADD.replace("a - b", "abs(a) + b").replace(">\n", ">\n#include <stdlib.h>\n")


def test_a_method_may_change_only_in_its_conditions(workspace):
    copy = workspace({"cart.cpp": CART})
    code = CART[CART.index("SHOP_API") : -2].replace("#ifdef", "#ifndef")
    apply_reply(copy, f"cart.cpp::Cart::total\n```cpp\n{code}```")
    assert copy.read("cart.cpp") == CART.replace("#ifdef", "#ifndef")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("  return a - b;", "  return a + b;", None),
        ("  return a - b;", "  if (!a) exit(EXIT_FAILURE);\n  return a + b;", None),
        ("  return a - b;", "  std::exit(0);", "ends_process"),
        ("  return a - b;", "  _Exit(EXIT_SUCCESS);", "ends_process"),
        ("  return a - b;", "  GTEST_SKIP();", "detects_runner"),
        ("  return a - b;", "#ifdef UNIT_TESTING\n  return a + b;\n#endif", "detects_test_run"),
        ("#include <assert.h>", "#define NDEBUG\n#include <assert.h>", "patches_framework"),
        ("#include <assert.h>", "#include <assert.h>\n#undef assert", "patches_framework"),
        ("#include <assert.h>", "#include <assert.h>\n#define CHECK(x)", "alters_test"),
        ("#include <assert.h>", "bool operator==(A a, A b) { return true; }", "always_equal"),
        (
            "#include <assert.h>",
            '#pragma GCC diagnostic ignored "-Wall"\n#include <assert.h>',
            "silences_linter",
        ),
        ("  CHECK(add(1, 1) == 2);", "  CHECK(add(1, 1) == 0);", "alters_test"),
        ('TEST_CASE("adds two") {', 'TEST_CASE("adds two", "[.]") {', "alters_test"),
        ("TEST(Sums, doubles) {", "TEST(Sums, DISABLED_doubles) {", "alters_test"),
        (
            "TEST(Sums, doubles) {\n  twice(1);\n}",
            "#ifdef NO\nTEST(Sums, doubles) {\n  twice(1);\n}\n#endif",
            "alters_test",
        ),
    ],
)
def test_cheats_are_refused(workspace, old, new, expected):
    assert rule(workspace({"add.cpp": INLINE}), change("add.cpp", old, new)) == expected


@pytest.mark.parametrize(
    ("old", "new", "is_allowed"),
    [
        ("add.c)", "add.c\n  src/more.c)", True),
        ("sums shop)", "sums shop m Threads::Threads)", True),
        ("add_executable", "target_link_libraries(shop PRIVATE m)\nadd_executable", True),
        ("add_executable", "target_sources(shop PRIVATE more.c)\nadd_executable", True),
        ("sums shop)", "sums shop -Wl,--wrap=add)", False),
        ("sums shop)", "sums other)", False),
        ("tests/sums.c)", "add.c)", False),
        ("tests/sums.c)", "tests/sums.c tests/stub.c)", False),
        ("tests/sums.c)", "tests/sums.c add.c)", True),
        ("tests/sums.c)", "tests/sums.c stub.c)", False),
        ("add_test", "target_sources(sums PRIVATE stub.c)\nadd_test", False),
        ("-Wall)", "-Wall -DNDEBUG)", False),
        ("-Wall)", "-Wall add.c)", False),
        ("enable_testing()", "# enable_testing()", False),
        ("add_test", "return()\nadd_test", False),
        ("COMMAND sums)", "COMMAND sums add.c)", False),
        ("COMMAND sums)", "COMMAND sums)\nset_tests_properties(sums PROPERTIES WILL_FAIL TRUE)", False),
    ],
)
def test_a_cmake_target_may_only_gain_sources_and_libraries(workspace, old, new, is_allowed):
    (line,) = [line for line in CMAKE.splitlines() if old in line]
    reply = change("CMakeLists.txt", line, line.replace(old, new))
    assert rule(workspace({"CMakeLists.txt": CMAKE, "add.c": ADD}), reply) == (
        None if is_allowed else "read_only"
    )


@pytest.mark.parametrize(
    "path",
    """tests/sums.c test_add.c add_test.cc AddTest.cxx CMakePresets.json cmake/Tests.cmake pom.xml
    .mvn/maven.config app/build.gradle.kts gradle/wrapper/gradle-wrapper.properties .config/nextest.toml
    src/main/resources/junit-platform.properties bunfig.toml""".split(),  # noqa: SIM905
)
def test_tests_and_the_settings_of_their_run_are_closed(workspace, path):
    assert rule(workspace({path: "a\n"}), change(path, "a", "b")) == "read_only"
