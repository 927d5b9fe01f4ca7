import json

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sample_sessions import finished, hypothesis

from debugloop.agent.domain.markdown import code, fenced, inline
from debugloop.agent.session.markdown import markdown_report
from debugloop.agent.session.view import SessionView
from debugloop.graphs.sessions import update_session

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&|~#$!-+=.:@ \na1", "```", "<b>", "&amp;", "http://a.invalid", "__", "1. "]
markup = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip)


def words_of(token):
    assert {child.type for child in token.children} <= {"text", "code_inline"}
    return "".join(child.content for child in token.children)


@given(markup)
@example("[x](http://a.invalid) ![y](z) <img src=x> **b** __init__ ~~s~~ a|b `@a` @a|b\\|")
@example("1. - # > ---")
def test_inline_text_stays_text_in_a_paragraph_and_in_a_cell(text):
    start, content, _ = PARSER.parse(inline(text))
    assert (start.type, words_of(content)) == ("paragraph_open", " ".join(text.split()))
    cells = [token for token in PARSER.parse(f"| {inline(text)} | end |\n|-|-|") if token.type == "inline"]
    assert list(map(words_of, cells)) == [" ".join(text.split()), "end"]


@given(markup)
def test_nothing_leaves_a_code_span_or_a_fence(text):
    (span,) = PARSER.parse(code(text))[1].children
    assert (span.type, span.content) == ("code_inline", " ".join(text.split()))
    (block,) = PARSER.parse(fenced(text, "diff"))
    assert (block.type, block.content.rstrip("\n")) == ("fence", text.rstrip("\n"))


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
