import json
import random
import re
from xml.etree import ElementTree

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sample_sessions import finished, hypothesis

from debugloop.agent.domain.markdown import cell, code, fenced, inline
from debugloop.agent.session.markdown import markdown_report
from debugloop.agent.session.view import SessionView
from debugloop.graphs.sessions import update_session

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&|~#$!-+=.:@ \na1", "```", "<b>", "&amp;", "http://a.invalid", "__", "1. "]
PIECES += [
    *" ` /\"'{}%",
    "www.a.invalid",
    "@bob",
    "a@b.invalid",
    "</details>",
    "<!--",
    "[ ] ",
    "[^1]",
    "f(",
    "`" * 300,
]
markup = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip)


def rendered(source):
    """By GitHub's own parser, with raw HTML let through."""
    html = github_flavored_markdown_to_html(source, Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES)
    return ElementTree.fromstring(f"<html>{html}</html>")


def letters(text):
    return re.sub(r"[`\s]", "", text)


@pytest.mark.parametrize("seed", range(4))
def test_inline_text_stays_text_and_nothing_in_it_is_escaped(seed):
    chance = random.Random(seed)
    for _ in range(1000):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 12)))
        if not letters(text):
            continue
        said = inline(text, 10_000)
        assert letters(said) == letters(text)
        for source, tags in {
            f"{said}\n\n{said}": ["p", "p"],
            f"- {said}\n- {said}": ["ul", "li", "li"],
            f"**a** {said} {said}": ["p", "strong"],
            f"| {cell(text, 10_000)} | {cell(text, 10_000)} |\n|-|-|": ["table", "thead", "tr", "th", "th"],
        }.items():
            page = rendered(source)
            assert [each.tag for each in page.iter() if each.tag != "code"] == ["html", *tags], source
            assert letters("".join(page.itertext())) == "a" * ("strong" in tags) + letters(text) * 2, source
            prose = [each.text or "" for each in page.iter() if each.tag != "code"]
            prose += [each.tail or "" for each in page.iter()]
            assert not any(re.search(r"@\w|#\d|://", each) for each in prose), source
        assert not said.startswith("/")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("`total()` skips `prices[0]`, so a * b <= c && d -> e.", None),
        ("The `Cart`'s total (see `sum`) is wrong in my_cart.py at 50% of R&D.", None),
        ("It gave total([1, 2, 4]) for [1, 2].", "It gave `total([1, 2, 4])` for `[1, 2]`."),
        ("A List<int> (in __init__) takes *args.", "A `List<int>` (in `__init__`) takes `*args`."),
        ('It splits on "\\n", not C:\\tmp', 'It splits on "`\\n`", not `C:\\tmp`'),
        ("/merge now", "`/merge` now"),
    ],
)
def test_prose_about_code_reads_as_it_was_written(text, shown):
    assert inline(text) == (shown or text)


@given(markup.filter(lambda text: "`" * 21 not in text))
def test_nothing_leaves_a_code_span_or_a_fence(text):
    (span,) = PARSER.parse(code(text))[1].children
    lines = (line.strip() for line in text.split("\n"))
    assert (span.type, span.content) == ("code_inline", " ".join(filter(None, lines)))
    (block,) = PARSER.parse(fenced(text, "diff"))
    assert (block.type, block.content.rstrip("\n")) == ("fence", text.rstrip("\n"))


def test_a_code_span_keeps_its_spaces_but_not_its_line_breaks():
    assert code(" test_zone[AT  TIME]\n    next ") == "`test_zone[AT  TIME] next`"


def test_what_github_would_link_is_put_in_code():
    assert inline("ask @team about #12 or www.a.invalid") == "ask `@team` about `#12` or `www.a.invalid`"
    assert inline("test_a.py::test_b::c fails") == "test_a.py::test_b::c fails"


def test_the_report_answers_the_three_questions_first(tmp_path):
    folder = finished(tmp_path)
    session = folder.load()
    shown, _, folded = markdown_report(SessionView.load(folder)).partition("<details>")
    assert "**Fixed with this patch" in shown
    assert f"### Why it broke\n\n{session.root_cause.explanation}" in shown
    assert [token.content for token in PARSER.parse(shown) if token.type == "fence"] == [
        folder.fix_patch.read_text()
    ]
    assert session.hypotheses[0].description in folded


def test_a_huge_session_still_fits_a_pull_request(tmp_path):
    folder = finished(tmp_path)
    many = [hypothesis(f"h{number}", description="word " * 300) for number in range(100)]
    update_session(folder.id, {"hypotheses": many}, repo=tmp_path)
    report = markdown_report(SessionView.load(folder))
    assert len(report) < 65_536 < len(json.dumps(many))
    assert "### What changed" in report
    assert "left out for length" in report
