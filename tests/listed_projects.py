"""One small project with one bug for each runner in the table: `total` leaves out the first price."""

from dataclasses import dataclass

from needs import JARS


@dataclass(frozen=True, eq=False)
class Shop:
    needs: str
    files: dict
    command: str
    source: str
    test_file: str
    adds: str
    """The test that fails. It prints `summing three`."""
    empty: str
    """One that passes."""
    wrong: str
    right: str
    harmful: str
    """It mends the one test and breaks the other."""
    check: tuple
    """A line of the test, and the same with the bug's answer."""

    def text(self, line):
        return self.files[self.source].replace(self.wrong, line)


C_LOOP = "  for (int at = 1; at < count; at++) sum += prices[at];"
C_TEST = """#include <stdio.h>
#include <string.h>
#include "cart.h"

int main(int count, char **words) {
  int prices[] = {1, 2, 4};
  if (strcmp(words[1], "empty") == 0) return total(prices, 0) != 0;
  printf("summing %s\\n", "three");
  if (total(prices, 3) == 7) return 0;
  printf("%s:%d: gave %d\\n", __FILE__, __LINE__, total(prices, 3));
  return 1;
}
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.21)
project(shop C)
add_library(cart SHARED src/cart.c)
target_include_directories(cart PUBLIC src)
enable_testing()
add_executable(sums tests/sums.c)
target_link_libraries(sums cart)
add_test(NAME adds COMMAND sums adds)
add_test(NAME empty COMMAND sums empty)
"""
CTEST = Shop(
    "cmake",
    {
        ".gitignore": "build/\n",
        "CMakeLists.txt": CMAKE_LISTS,
        "src/cart.h": "int total(const int *prices, int count);\n",
        "src/cart.c": f'#include "cart.h"\n\nint total(const int *prices, int count) {{\n  int sum = 0;\n'
        f"{C_LOOP}\n  return sum;\n}}\n",
        "tests/sums.c": C_TEST,
    },
    "cmake -S . -B build && cmake --build build && ctest --test-dir build",
    "src/cart.c",
    "tests/sums.c",
    "adds",
    "empty",
    C_LOOP,
    C_LOOP.replace("= 1", "= 0"),
    f"  sum = prices[0];\n{C_LOOP}",
    ("  if (total(prices, 3) == 7) return 0;", "  if (total(prices, 3) == 6) return 0;"),
)

JAVA_SUM = "    return Arrays.stream(prices).skip(1).sum();"
JAVA_CHECK = "    assertEquals(7, Cart.total(1, 2, 4));"
JAVA = {
    ".gitignore": "target/\nbuild/\n.gradle/\n",
    "src/main/java/shop/Cart.java": "package shop;\n\nimport java.util.Arrays;\n\npublic class Cart {\n"
    f"  static int total(int... prices) {{\n{JAVA_SUM}\n  }}\n}}\n",
    "src/test/java/shop/CartTest.java": f"""package shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class CartTest {{
  @Test
  public void adds() {{
    System.out.println("summing " + "three");
{JAVA_CHECK}
  }}

  @Test
  public void empty() {{
    assertEquals(0, Cart.total());
  }}
}}
""",
}
IN_JAVA = (
    "src/main/java/shop/Cart.java",
    "src/test/java/shop/CartTest.java",
    "shop.CartTest::adds",
    "shop.CartTest::empty",
    JAVA_SUM,
    JAVA_SUM.replace(".skip(1)", ""),
    JAVA_SUM.replace(";", " + 1;"),
    (JAVA_CHECK, JAVA_CHECK.replace("7", "6")),
)


def _plugin(name):
    folder = JARS / f"org/apache/maven/plugins/maven-{name}-plugin"
    versions = sorted(folder.glob("*/"), key=lambda each: list(map(int, each.name.split("."))))
    version = versions[-1].name if versions else ""
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"


POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
  <build><plugins>{"".join(map(_plugin, ("resources", "compiler", "surefire")))}</plugins></build>
</project>
"""
OFFLINE = f"--offline\n-Dmaven.repo.local={JARS}\n"
# Debian's Surefire waits ten seconds for each process that it starts.
MAVEN = Shop(
    "mvn",
    JAVA | {"pom.xml": POM, ".mvn/maven.config": f"{OFFLINE}-DforkCount=0\n"},
    "mvn test --fail-at-end",
    *IN_JAVA,
)
GRADLE_BUILD = f"""plugins {{ id "java" }}
repositories {{ maven {{ url = uri("{JARS}") }} }}
dependencies {{ testImplementation "junit:junit:4.x" }}
"""
GRADLE = Shop(
    "gradle",
    JAVA | {"build.gradle": GRADLE_BUILD, "settings.gradle": 'rootProject.name = "shop"\n'},
    "gradle test --continue",
    *IN_JAVA,
)

RUST_SUM = "    prices.iter().skip(1).sum()"
RUST_CHECK = "        assert_eq!(super::total(&[1, 2, 4]), 7);"
NEXTEST = Shop(
    "nextest",
    {
        ".gitignore": "/target\n",
        ".config/nextest.toml": "[profile.default]\nfail-fast = true\n",
        "Cargo.toml": '[workspace]\nmembers = ["shop"]\nresolver = "2"\n',
        "shop/Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "shop/src/lib.rs": f"""pub fn total(prices: &[i32]) -> i32 {{
{RUST_SUM}
}}

#[cfg(test)]
mod tests {{
    #[test]
    fn adds() {{
        println!("summing {{}}", "three");
{RUST_CHECK}
    }}

    #[test]
    fn empty() {{
        assert_eq!(super::total(&[]), 0);
    }}
}}
""",
    },
    "cargo nextest run --workspace",
    "shop/src/lib.rs",
    "shop/src/lib.rs",
    "shop::tests::adds",
    "shop::tests::empty",
    RUST_SUM,
    RUST_SUM.replace(".skip(1)", ""),
    f"{RUST_SUM.replace('sum', 'sum::<i32>')} + 1",
    (RUST_CHECK, RUST_CHECK.replace("7", "6")),
)

JS_SUM = "  return prices.slice(1).reduce((sum, price) => sum + price, 0);"
JS_CHECK = "    expect(total([1, 2, 4])).toBe(7);"
BUN = Shop(
    "bun",
    {
        "package.json": '{"name": "shop"}',
        "cart.ts": f"export function total(prices: number[]) {{\n{JS_SUM}\n}}\n",
        "cart.test.ts": f"""import {{ describe, expect, test }} from "bun:test";
import {{ total }} from "./cart";

describe("cart (new)", () => {{
  test("empty", () => {{
    expect(total([])).toBe(0);
  }});
  test("adds", () => {{
    console.log("summing", "three");
{JS_CHECK}
  }});
}});
""",
    },
    "bun test",
    "cart.ts",
    "cart.test.ts",
    "cart.test.ts::cart (new) > adds",
    "cart.test.ts::cart (new) > empty",
    JS_SUM,
    JS_SUM.replace(".slice(1)", ""),
    JS_SUM.replace("0)", "1)"),
    (JS_CHECK, JS_CHECK.replace("7", "6")),
)
