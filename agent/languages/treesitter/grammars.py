"""What differs from one grammar to the next."""

from dataclasses import replace

from . import imports
from .declarators import declared_name
from .macros import without_macros
from .syntax import Grammar
from .tests import ASSERTS

_RUNNERS = r"""["'](?:node:test|bun:test|vitest|mocha|@jest/globals)["']"""
_TOOLS = r"""["'](?:chai|sinon|expect|supertest|ava|tape?|uvu|@testing-library/.*|@playwright/test)["']"""

JAVASCRIPT = Grammar(
    name="JavaScript",
    loader="tree_sitter_javascript:language",
    suffixes=(".js", ".mjs", ".cjs", ".jsx"),
    labels=("javascript", "js", "jsx", "mjs", "cjs", "node", "typescript", "ts", "tsx", ""),
    functions="""function_declaration generator_function_declaration method_definition arrow_function
        function_expression generator_function""",
    classes="class_declaration abstract_class_declaration class object",
    declarations="""lexical_declaration variable_declaration assignment_expression pair field_definition
        public_field_definition interface_declaration type_alias_declaration enum_declaration""",
    imports="import_statement",
    resolve=imports.script_imports,
    wrappers="export_statement expression_statement",
    groups="internal_module",
    attributes="decorator",
    holders=("class %s {", "const %s = {"),
    constructors=("constructor",),
    related=imports.SCRIPTS,
    test_call=r"(?<![\w.$])(?:[xf]?(?:it|test|describe)|suite|specify|context|(?:Deno|QUnit)\.test"
    r"|(?:before|after)(?:Each|All))(?:\(|\.(?:only|skip|todo|each|for|concurrent|serial|fail|runIf|if\b))",
    test_switch=rf"(?:if\s*\(\s*)?import\.meta\.vitest|import\b[^;'\"]{{0,300}}{_RUNNERS}|require\({_RUNNERS}",
    test_words=r"assert|expect|it|test|describe|before|after|vi|jest",
    checks=r"\bassert|\bexpect\(",
    exports=r"(?m)^\s*export\b|\bmodule\.exports\b|\bexports\.",
    has_inline_tests=True,
    framework=rf"\b(?:from|import|require)[\s(]*(?:{_RUNNERS}|{_TOOLS})"
    r"|\b(?:jest|vi)\.(?:fn|mock|spyOn)\(|\bexpect\.extend\(",
    assertion=rf"{ASSERTS.pattern}|\bassert(?:\W\))?(?:\.\w+)?\(|\b(?:[sS]trict|[dD]eep)\w*Equal\(|\bAssertionError\(",
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="TypeScript",
    loader="tree_sitter_typescript:language_typescript",
    suffixes=(".ts", ".mts", ".cts"),
)
TSX = replace(TYPESCRIPT, loader="tree_sitter_typescript:language_tsx", suffixes=(".tsx",))

GO = Grammar(
    name="Go",
    loader="tree_sitter_go:language",
    suffixes=(".go",),
    labels=("go", "golang", ""),
    functions="function_declaration method_declaration",
    classes="",
    declarations="const_declaration var_declaration type_declaration",
    imports="import_declaration",
    resolve=imports.go_imports,
    test_call=r"\b[tb]\.Run\(",
    framework=r"(?m)^(?:import)?[ \t(]*(?:[\w.]+ )?"
    r'"(?:testing|gotest\.tools.*|.*/(?:testify|gomega|ginkgo|gomock)\b.*)"',
    shares_names=True,
)

RUST = Grammar(
    name="Rust",
    loader="tree_sitter_rust:language",
    suffixes=(".rs",),
    labels=("rust", "rs", ""),
    functions="function_item macro_definition",
    classes="impl_item trait_item mod_item",
    declarations="const_item static_item struct_item enum_item union_item type_item",
    types="struct_item enum_item union_item mod_item",
    imports="use_declaration",
    resolve=imports.rust_imports,
    attributes="attribute_item",
    implied_calls=(
        ("to_string", "fmt"),
        ("format", "fmt"),
        ("parse", "from_str"),
        ("into", "from"),
        ("try_into", "try_from"),
        ("collect", "next"),
        ("collect", "from_iter"),
        ("sort", "cmp"),
    ),
    member=r"[^{]*\b[sS]elf\b",
    test_attribute=r"#\[(?:(?:\w+::)*(?:test|rstest|test_case|bench)\b"
    r"|cfg\((?:all\((?:(?:[^()]|\([^()]*\))*,)?)?(?:doc)?test\b)",
    test_switch=r"#!?\[\s*cfg(?:_attr)?\s*\([^\]]*(?<![\"\w-])(?:doc)?test\b|#!\[\s*(?:cfg\s*\(|doc\s*\(\s*test)",
    test_words=r"(?:debug_)?assert\w*|panic|matches",
    doc_comment=r"\s*(?://[/!]|/\*[*!])",
    exports=r"(?m)^\s*(?:pub|mod \w+;)",
    has_inline_tests=True,
    tests_beside_source=True,
    assertion=r"\bassert(?:_\w+)?!",
    built_for_tests=imports.rust_built_for_tests,
)

JAVA = Grammar(
    name="Java",
    loader="tree_sitter_java:language",
    suffixes=(".java",),
    labels=("java", ""),
    functions="method_declaration constructor_declaration compact_constructor_declaration",
    classes="class_declaration interface_declaration enum_declaration record_declaration",
    declarations="field_declaration constant_declaration local_variable_declaration enum_constant",
    imports="import_declaration",
    resolve=imports.class_imports,
    groups="enum_body_declarations",
    holders=("class %s {",),
    member="",
    checks=r"@Test\b|\bassert",
    framework=r"(?m)^import (?:static )?(?:junit|org\.(?:junit|testng|assertj|hamcrest|mockito))\.",
    assertion=r"\bassert\b|\bassert[A-Z]\w*\(|\bAssertionError\(",
)

C_SHARP = Grammar(
    name="C#",
    loader="tree_sitter_c_sharp:language",
    suffixes=(".cs",),
    labels=("csharp", "cs", "c#", ""),
    functions="method_declaration constructor_declaration local_function_statement property_declaration",
    classes="class_declaration interface_declaration struct_declaration record_declaration",
    declarations="field_declaration enum_declaration local_declaration_statement",
    imports="using_directive",
    resolve=imports.class_imports,
    wrappers="global_statement",
    groups="namespace_declaration",
    holders=("class %s {",),
    member="",
    checks=r"\[(?:Test|TestMethod|Fact|Theory)\b",
    framework=r"(?m)^using (?:static )?"
    r"(?:Xunit|NUnit|FluentAssertions|Moq|Microsoft\.VisualStudio\.TestTools)\b",
)

_C_FRAMEWORKS = (
    r"gtest/gtest\.h|gmock/|catch2?[/.]|doctest[/.]|boost/test/|CppUTest/|cppunit/|CUnit/|criterion/|QtTest"
    r"|(?:unity|cmocka|greatest|munit|acutest|utest)\.h"
)

CPP = Grammar(
    name="C or C++",
    loader="tree_sitter_cpp:language",
    # A header may be of either language, and this grammar reads nearly all of C.
    suffixes=(*imports.C_BODIES[1:], *imports.C_HEADERS),
    labels=("cpp", "c++", "cc", "cxx", "hpp", "c", "h", ""),
    functions="function_definition preproc_function_def",
    classes="class_specifier struct_specifier union_specifier",
    declarations="""declaration field_declaration type_definition alias_declaration enum_specifier
        preproc_def""",
    types="""declaration field_declaration type_definition alias_declaration class_specifier struct_specifier
        union_specifier using_declaration access_specifier""",
    imports="preproc_include",
    resolve=imports.c_imports,
    readable=without_macros,
    name_of=declared_name,
    wrappers="template_declaration friend_declaration linkage_specification",
    # Macros leave faults in valid code, with whole definitions inside them.
    groups="namespace_definition declaration_list ERROR",
    related=(*imports.C_BODIES, *imports.C_HEADERS),
    test_macro=r"(?:(?:TYPED_)?TEST(?:_[FP])?|(?:DOCTEST_|CATCH_|TEMPLATE_|BOOST_[A-Z]+_)?"
    r"(?:TEST_CASE|TEST_SUITE|SCENARIO)\w*|START_TEST)\s*\(",
    test_words=r"assert|(?:EXPECT|ASSERT)_[A-Z_]+|(?:CHECK|REQUIRE)(?:_[A-Z_]+)?",
    checks=r"\bmain\s*\((?s:.*)\b(?i:assert|check|expect)\w*\s*\(",
    exports=imports.C_FUNCTION,
    has_inline_tests=True,
    tests_are_programs=True,
    framework=rf'(?m)^[ \t]*#[ \t]*include[ \t]*["<](?:[\w./]*/)?(?:{_C_FRAMEWORKS})',
    assertion=r"\b(?:EXPECT_|TEST_ASSERT)[A-Z_]*\(",
)
C = replace(CPP, loader="tree_sitter_c:language", suffixes=(".c",))
