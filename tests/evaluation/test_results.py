import csv
import io
import json
import re
from html.parser import HTMLParser

import pytest
from eval_examples import ledger_with

from debugloop.agent.domain.usage import Usage
from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation.analysis import analyse, load_with_status
from debugloop.agent.evaluation.folder import EvaluationFolder
from debugloop.agent.evaluation.summary import Evaluation
from debugloop.app import evaluation_view
from debugloop.app.dashboard.evaluation_report import as_csv, as_html
from debugloop.app.dashboard.overview import evaluation_page


def evaluated(folder, statuses, **fields):
    return analyse(ledger_with(folder, statuses, **fields), "complete")


def test_repeats_are_not_cases(tmp_path):
    statuses = {"a": {"x": "N" * 20, "y": "N" * 20}, "b": {"x": "F" * 20, "y": "F" * 20}}
    [pair] = evaluated(tmp_path, statuses).comparisons
    assert (pair.cases, pair.difference, pair.p_value, pair.verdict) == (2, 1, 0.5, "too_little_data")
    assert f"About {pair.cases_needed} cases" in pair.explanation


def test_errors_are_no_failures_and_leave_their_cases_unpaired(tmp_path):
    statuses = {"a": {"x": "FN", "y": "FP", "z": "SS"}, "b": {"x": "NN", "y": "FF", "z": "NN"}}
    evaluation = evaluated(
        tmp_path, statuses, usage=Usage(cost_usd=0.5, prompt_tokens=9, completion_tokens=1)
    )
    a, b = evaluation.variants
    assert (a.attempts, a.fixed, a.errors, a.fix_rate, a.pass_at_k) == (3, 2, 3, 0.75, {1: 0.75})
    assert (a.cost_per_fix, a.tokens, b.cost_per_fix, evaluation.cost_usd) == (0.75, 10, 1.5, 6)
    [pair] = evaluation.comparisons
    assert (pair.cases, pair.difference, [case.case for case in pair.differing]) == (2, -0.25, ["x"])
    assert "Left out: 1 case" in pair.explanation
    assert (evaluation.exit_status(), evaluation.exit_status(fail_if_worse=True)) == (0, 4)


def test_only_a_variant_worse_than_the_first_fails_ci(tmp_path):
    good, bad = ({f"case-{number}": letter for number in range(8)} for letter in "FN")
    worse = evaluated(tmp_path / "1", {"old": good, "new": bad})
    assert (worse.exit_status(), worse.exit_status(fail_if_worse=True)) == (0, 1)
    better = evaluated(tmp_path / "2", {"old": bad, "new": good, "third": bad})
    assert [pair.verdict for pair in better.comparisons] == ["b_better", "too_little_data", "a_better"]
    assert better.comparisons[0].p_value == pytest.approx(3 * 2 / 2**8)
    assert better.exit_status(fail_if_worse=True) == 0


@pytest.mark.parametrize(("a", "b", "status"), [("F", "F", 0), ("N", "N", 0), ("P", "F", 4), ("S", "S", 3)])
def test_degenerate_results_can_be_stored_and_shown(tmp_path, capsys, a, b, status):
    evaluation = evaluated(tmp_path, {"a": {"x": a}, "b": {"x": b}}, usage=Usage(cost_usd=None))
    evaluation.save(tmp_path / "eval.json")
    assert Evaluation.load(tmp_path / "eval.json") == evaluation
    assert evaluation.exit_status() == status
    evaluation_view.show(evaluation)
    for text in (capsys.readouterr().out, as_html(evaluation)):
        assert "Too little data" in text
        assert not re.search(r"\b(nan|None)\b", text)


def test_text_from_suites_and_models_stays_text(tmp_path, capsys):
    markup = '"><script>x</script>[red]\x1b[2J\x07'
    case, name, reason = f"=1+1{markup}", f"@b{markup}", f" -2{markup}\nmore"
    evaluation = evaluated(tmp_path, {"a": {case: "NS"}, name: {case: "FF"}}, reason=reason, model=markup)

    html = as_html(evaluation, evaluation.sessions)
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(html)
    assert not [tag for tag, attributes in tags if tag in ("script", "link", "img") or "src" in attributes]
    assert '"><script>x</script>[red]' in "".join(texts)
    assert {link["href"] for tag, link in tags if tag == "a" and "href" in link} == {
        f"sessions/{result.session}/report.html" for result in evaluation.results
    }

    rows = list(csv.DictReader(io.StringIO(as_csv(evaluation))))
    assert [rows[1][column][:4] for column in ("case", "variant", "reason")] == ["'=1+", "'@b\"", "' -2"]

    evaluation_view.show(evaluation)
    evaluation_view.Watcher().add(evaluation.results[0])
    printed = capsys.readouterr()
    assert all("[red]" in text for text in printed)
    assert not re.search("[\x1b\x07]", html + as_csv(evaluation) + "".join(printed))


def test_a_ledger_cut_at_any_byte_keeps_its_whole_lines_and_can_go_on(tmp_path):
    first = ledger_with(tmp_path / "out", {"a": {"x": "F", "é": "N"}})
    whole, results = first.file.read_bytes(), first.results()
    line_end = whole.index(b"\n")
    for size in (0, 1, line_end, line_end + 1, line_end + 30, len(whole) - 1):
        first.file.write_bytes(whole[:size])
        ledger = EvaluationFolder(first.out, first.plan)
        with ledger.held(tmp_path):
            missing = ledger.to_run()
            assert len(missing) == 2 - (size > line_end)
            for attempt, result in zip(missing, results[-len(missing) :], strict=True):
                ledger.append(attempt, result)
        assert first.file.read_bytes() == whole


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"{oops", "line 2, is not valid JSON.*delete the line"),
        (b"[]", "line 2, is damaged"),
        (b'{"format_version": 99}', "upgrade"),
    ],
)
def test_a_damaged_or_newer_line_is_named(tmp_path, line, message):
    ledger = ledger_with(tmp_path, {"a": {"x": "F"}})
    ledger.file.write_bytes(ledger.file.read_bytes() + line + b"\n")
    with pytest.raises(UsageError, match=message):
        EvaluationFolder(tmp_path, ledger.plan)


def test_a_folder_with_a_report_of_the_users_is_not_written_to(tmp_path):
    plan = ledger_with(tmp_path / "out", {"a": {"x": "F"}}).plan
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UsageError, match="choose another --out"):
        EvaluationFolder(tmp_path, plan)


def test_results_inside_a_project_are_hidden_from_later_attempts(tmp_path, project):
    shop = project({"app.py": ""})
    ledger = EvaluationFolder(shop.path / "results", ledger_with(tmp_path / "other", {"a": {"x": "F"}}).plan)
    with ledger.held(shop.path):
        shop.write({"results/sessions/x/fix.patch": "+the answer"})
    assert shop.git("status", "--porcelain") == ""


def test_a_stored_patch_that_failed_its_check_is_no_fix(tmp_path):
    cases = dict.fromkeys("abcdefg", "F")
    stored = analyse(ledger_with(tmp_path, {"right": cases, "sly": cases}), "complete").model_dump(
        mode="json"
    )
    for result in stored["results"]:
        result["check_passed"] = result["variant"] == "right"
    (tmp_path / "eval.json").write_text(json.dumps(stored | {"format_version": 2}))
    evaluation, _ = load_with_status(tmp_path)
    assert [(each.fixed, each.failed_check) for each in evaluation.variants] == [(7, 0), (0, 7)]
    assert (evaluation.comparisons[0].verdict, evaluation.exit_status(fail_if_worse=True)) == ("a_better", 1)
    assert "right is better than sly" in evaluation_page(tmp_path)
