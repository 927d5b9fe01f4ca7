"""CMake projects are built in the copy before each run, whatever the user has built."""

import subprocess

import pytest
from listed_projects import CMAKE_LISTS, CTEST
from machines import LANDLOCK, NAMESPACES, under
from toolchains import contents, places, statuses

from debugloop.agent.domain.results import BUILD
from debugloop.agent.errors import UnrunnableTestsError
from debugloop.agent.frameworks.verdict import compare

pytestmark = [pytest.mark.needs("cmake"), pytest.mark.matrix]
RIGHT = CTEST.text(CTEST.right)
RED, GREEN = {"adds": "failed", "empty": "passed"}, {"adds": "passed", "empty": "passed"}


def built(repo, folder, *options):
    for arguments in (["-S", ".", "-B", folder, *options], ["--build", folder]):
        subprocess.run(["cmake", *arguments], cwd=repo.path, check=True, capture_output=True)
    return repo


def goes_green_and_back(suite):
    assert statuses(suite.baseline()) == RED
    suite.edit(CTEST.source, RIGHT)
    assert statuses(suite.run()) == GREEN
    suite.workspace.restore()
    assert statuses(suite.run()) == RED


@under(NAMESPACES, LANDLOCK)
@pytest.mark.parametrize("command", ["", "cd out/debug && ctest"])
def test_the_users_build_folder_lends_its_options(project, rig, confined, command):
    lists = CMAKE_LISTS.replace(
        "enable_testing()", 'if(NOT SHOP_OK)\nmessage(FATAL_ERROR "no")\nendif()\ninclude(CTest)'
    )
    repo = built(project(CTEST.files | {"CMakeLists.txt": lists}), "out/debug", "-DSHOP_OK=1", "-GNinja")
    goes_green_and_back(rig(repo, test_cmd=command))


@pytest.mark.parametrize("command", ["", "cmake --build build && ctest --test-dir build --stop-on-failure"])
def test_without_a_sandbox_the_users_build_is_left_alone(project, rig, command):
    repo = built(project(CTEST.files), "build")
    before = contents(repo.path)
    goes_green_and_back(rig(repo, test_cmd=command, sandbox=False))
    assert contents(repo.path) == before


def test_make_alone_builds_the_copy_too(project, rig):
    repo = built(project(CTEST.files), "build")
    before, suite = contents(repo.path), rig(repo, test_cmd="cd build && make && make test", sandbox=False)
    assert suite.baseline().exit_status
    suite.edit(CTEST.source, RIGHT)
    assert suite.run().exit_status == 0 and contents(repo.path) == before


def test_a_build_folder_that_git_does_not_ignore_is_no_part_of_the_project(project, rig):
    suite = rig(built(project(CTEST.files | {".gitignore": ""}), "out"), sandbox=False)
    assert not [file for file in suite.workspace.files() if file.startswith("out/")]
    goes_green_and_back(suite)


def test_a_build_of_the_original_is_not_taken_for_the_copys(project, rig, tmp_path):
    repo = built(project(CTEST.files), tmp_path / "elsewhere")
    before = contents(tmp_path / "elsewhere/CMakeFiles")
    with pytest.raises(UnrunnableTestsError, match="builds the project itself"):
        rig(repo, test_cmd=f"ctest --test-dir {tmp_path}/elsewhere", sandbox=False).baseline()
    assert contents(tmp_path / "elsewhere/CMakeFiles") == before


def test_the_build_lasts_and_what_tests_wrote_in_it_does_not(rig):
    suite = rig(CTEST.files | {"CMakeLists.txt": CMAKE_LISTS + "add_test(once mkfifo mark)\n"})
    assert suite.baseline().passed("once")
    suite.workspace.restore()
    suite.edit(CTEST.source, RIGHT)
    run = suite.run()
    assert run.passed("once") and "cart.c.o" in run.output and "sums.c.o" not in run.output


@pytest.mark.parametrize("is_built", [False, True])
def test_what_an_undone_edit_told_cmake_is_forgotten(project, rig, is_built):
    repo = project(
        CTEST.files | {CTEST.source: f"#ifdef MENDED\n{RIGHT}#else\n{CTEST.files[CTEST.source]}#endif\n"}
    )
    suite = rig(built(repo, "build") if is_built else repo)
    assert statuses(suite.baseline()) == RED
    suite.edit("CMakeLists.txt", f'{CMAKE_LISTS}set(CMAKE_C_FLAGS -DMENDED CACHE STRING "" FORCE)\n')
    assert statuses(suite.run()) == GREEN
    suite.workspace.restore()
    assert statuses(suite.run()) == RED


def test_a_test_that_the_build_runs_is_a_target_with_its_place(rig):
    check = "add_custom_command(TARGET sums POST_BUILD COMMAND sums adds)\n"
    suite = rig(CTEST.files | {"CMakeLists.txt": CMAKE_LISTS + check})
    before = suite.baseline()
    assert before.kind == "ctest" and places(before.failure_of(BUILD)) == [(CTEST.test_file, 10)]
    suite.edit(CTEST.source, RIGHT)
    assert compare(before, suite.run(), [BUILD]).targets == ["adds", "empty"]


@pytest.mark.parametrize(
    ("more", "is_test"),
    [
        ("", True),
        ("install(TARGETS sums)", False),
        ("set_tests_properties(adds empty PROPERTIES PASS_REGULAR_EXPRESSION 7)", False),
    ],
)
def test_a_program_that_judges_itself_is_a_test_whatever_its_name(rig, more, is_test):
    lists = CMAKE_LISTS.replace("tests/sums.c", "prog.c src/cart.c") + more
    suite = rig(CTEST.files | {"CMakeLists.txt": lists, "prog.c": CTEST.files[CTEST.test_file]})
    assert suite.baseline().results["adds"].file == "prog.c"
    assert (suite.workspace.is_test("prog.c"), suite.workspace.is_test(CTEST.source)) == (is_test, False)


def test_a_program_outside_the_usual_build_is_built_too(rig):
    lists = CMAKE_LISTS.replace("sums tests/", "sums EXCLUDE_FROM_ALL tests/").replace("SHARED", "STATIC")
    goes_green_and_back(rig(CTEST.files | {"CMakeLists.txt": lists}))


def test_a_crash_is_named_and_a_missing_program_is_no_skip(rig):
    suite = rig(CTEST.files | {"CMakeLists.txt": CMAKE_LISTS + "add_test(NAME gone COMMAND nowhere)\n"})
    suite.edit(CTEST.source, CTEST.text("  *(volatile int *)0 = 1;"))
    run = suite.run()
    assert run.having("failed") == ["adds", "empty", "gone"]
    assert run.failure_of("empty").type == "SEGFAULT"


@pytest.mark.parametrize(
    ("file", "text", "said", "place"),
    [
        (
            "CMakeLists.txt",
            CMAKE_LISTS + "add_nothing(x)\n",
            "Unknown CMake command",
            [("CMakeLists.txt", 10)],
        ),
        (CTEST.source, "int other(void) { return 0; }\n", "undefined reference to `total'", []),
        ("src/cart.h", '#include "gone.h"\n', "gone.h: No such file", [("src/cart.h", 1)]),
    ],
)
def test_a_build_that_breaks_says_why(rig, file, text, said, place):
    suite = rig(CTEST.files | {"CMakeLists.txt": f'{CMAKE_LISTS}message(WARNING "old")\n'})
    before = suite.baseline()
    suite.edit(file, text)
    verdict = compare(before, broken := suite.run(), ["adds"])
    assert verdict.result == "regression" and said in verdict.detail
    assert places(broken.failure_of(BUILD))[-1:] == place


def test_a_package_that_is_not_installed_is_no_bug(rig):
    suite = rig(CTEST.files | {"CMakeLists.txt": CMAKE_LISTS + "find_package(Prices REQUIRED)\n"})
    with pytest.raises(UnrunnableTestsError, match="need Prices, which is not installed"):
        suite.baseline()


@pytest.mark.needs("GoogleTest")
def test_each_case_of_googletest_is_a_test_and_what_was_fetched_is_used(project, rig):
    library = project({"CMakeLists.txt": "add_library(tax INTERFACE)\n"}, "tax")
    lists = CMAKE_LISTS.replace("shop C", "shop C CXX").partition("add_executable")[0]
    lists += f"""include(FetchContent)
        FetchContent_Declare(tax GIT_REPOSITORY file://{library.path} GIT_TAG HEAD)
        FetchContent_MakeAvailable(tax)
        find_package(GTest REQUIRED)
        add_executable(checks checks.cc)
        target_link_libraries(checks cart tax GTest::gtest_main)
        include(GoogleTest)
        gtest_discover_tests(checks)\n"""
    checks = """#include <gtest/gtest.h>
extern "C" int total(const int *, int);
int prices[] = {1, 2, 4};
TEST(Cart, Adds) { EXPECT_EQ(total(prices, 3), 7); }
TEST(Cart, Empty) { EXPECT_EQ(total(prices, 0), 0); }
"""
    repo = built(project(CTEST.files | {"CMakeLists.txt": lists, "checks.cc": checks}), "build")
    library.path.rename(library.path.with_name("moved"))
    run = rig(repo).baseline()
    assert statuses(run) == {"Cart.Adds": "failed", "Cart.Empty": "passed"}
    failure = run.failure_of("Cart.Adds")
    assert places(failure) == [("checks.cc", 4)] and "Which is: 6" in failure.message
    assert run.results["Cart.Empty"].file == "checks.cc"
