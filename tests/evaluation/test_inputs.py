import subprocess
from shutil import copytree

import pytest
from eval_examples import EXAMPLE_FIXES, make_suite, variant

from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation.folder import EvaluationFolder
from debugloop.agent.evaluation.plan import EvaluationOptions, Plan
from debugloop.agent.evaluation.suite import Case, Suite
from debugloop.agent.evaluation.variants import load_variants
from debugloop.agent.host.settings import Settings
from debugloop.agent.llm.prompts import Prompts

CASE = '[[case]]\nid = "a"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"holds no \[\[case\]\]"),
        ("[[case]\n", "not valid TOML"),
        ('[[cases]]\nid = "a"', "cases: unknown key"),
        (CASE, "either a repo or a setup"),
        (CASE + 'repo = "."\nsetup = "true"', "either a repo or a setup"),
        (CASE + 'setup = "true"\nrev = "main"', "rev needs a repo"),
        (CASE + 'repo = "."\ntests_from = "main"', "tests_from needs a rev"),
        (CASE + 'repo = "."\ntestcmd = "make"', r"case\[0\].testcmd: unknown key"),
        (CASE + 'repo = "missing"', "the repo of case 'a' is no folder"),
        (CASE + 'repo = "~nobody-here/x"', "the repo of case 'a' is no folder"),
        (CASE + 'repo = "a\\u0000"', "null character"),
        (CASE + 'repo = "."\nrev = "--help"', "case 'a': .* has no commit"),
        ((CASE + 'repo = "."\n') * 2, "2 cases have the id 'a'"),
        (CASE + 'repo = "."\ncheck = "make\xa0check"', "no-break space"),
        ("format_version = 2", "upgrade debugloop"),
    ],
)
def test_a_bad_suite_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "bugs.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        EvaluationFolder.of(EvaluationOptions(suite=str(tmp_path / "bugs.toml"), repo=tmp_path))
    assert not (tmp_path / ".debugloop").exists()


def test_a_suite_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "repos/shop").mkdir(parents=True)
    (tmp_path / "suite.toml").write_bytes(b"\xef\xbb\xbf[[case]]\r\nid = 17\r\nrepo = 'repos\\shop'\r\n")
    suite = Suite.load(tmp_path)
    assert [(case.id, suite.repo_of(case)) for case in suite.cases] == [("17", tmp_path / "repos/shop")]


def test_any_text_survives_being_written_as_a_case(tmp_path):
    case = Case(id='é "😀"', setup="a\\b\n\x7f", tests=["t.py::t[\x1b'\"]"])
    (tmp_path / "suite.toml").write_text(case.as_toml("subject\r[[case]]\n\x00"))
    assert Suite.load(tmp_path).cases == [case]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "neither a template nor a variant.toml"),
        ({"system_md": "{{ nonsense }}"}, "undefined variable nonsense"),
        ({"variant_toml": "max_iteration = 2"}, "variant.toml: max_iteration: unknown key"),
        ({"variant_toml": "ensemble = true"}, "no voting"),
        ({"variant_toml": "sandbox = false"}, "may not set sandbox"),
        ({"variant_toml": 'sandbox_read = ["/"]'}, "may not set sandbox_read"),
        ({"variant_toml": 'prompts = "compact"', "system_md": "Hello."}, "would not be used"),
    ],
)
def test_a_bad_variant_is_refused_with_its_cause(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        load_variants(["default", variant(tmp_path / "mine", **files)], Settings())


def test_a_variant_overrides_the_settings_and_may_borrow_prompts(tmp_path):
    folder = variant(
        tmp_path / "cheap", variant_toml='model = "small"\nmax_consults = 0\nprompts = "compact"'
    )
    first, cheap, again = load_variants(["default", folder, "default"], Settings(model="large", max_calls=7))
    assert [first.name, cheap.name, again.name] == ["default", "cheap", "default-2"]
    assert (first.settings.model, first.settings.max_consults) == ("large", 1)
    assert (cheap.settings.model, cheap.settings.max_consults, cheap.settings.max_calls) == ("small", 0, 7)
    assert cheap.prompts_hash == Prompts.load("compact").hash != first.prompts_hash


def test_variants_take_turns_and_every_attempt_has_a_session_of_its_own(tmp_path):
    suite = Suite("bugs", tmp_path, [Case(id=name, setup="true") for name in ("../é", "..é")])
    plan = Plan.of(suite, load_variants(["default", "compact"], Settings()), repeats=2)
    assert "".join(attempt.variant.name[0] for attempt in plan.attempts) == "dccdcddc"
    assert len({attempt.session_id for attempt in plan.attempts}) == 8


def test_a_cases_repo_keeps_its_private_files_private_but_does_not_choose_the_model(tmp_path):
    make_suite(tmp_path, "a").write({"debugloop.toml": 'ignore = ["vault/"]\nmodel = "other"'})
    [attempt] = EvaluationFolder.of(EvaluationOptions(suite=str(tmp_path), repo=tmp_path)).plan.attempts
    assert (attempt.settings.ignore, attempt.settings.model) == (["vault/"], "scripted")


def test_the_estimate_follows_prices_and_repeats(tmp_path):
    def estimate(repeats, **prices):
        settings = Settings(model="scripted", base_url="http://127.0.0.1:9/v1", **prices)
        return EvaluationFolder.of(
            EvaluationOptions(repeats=repeats, repo=tmp_path, settings=settings)
        ).estimate()

    priced = estimate(2, input_price=1, output_price=1)
    assert priced.to_run == 48
    assert priced.cost_usd == pytest.approx([tokens / 1e6 for tokens in priced.tokens])
    assert [2 * tokens for tokens in estimate(1).tokens] == list(priced.tokens)
    assert estimate(1).cost_usd is None


@pytest.mark.matrix_after(3)
@pytest.mark.parametrize("case", Suite.load("example").cases, ids=lambda case: case.id)
def test_one_line_takes_an_example_from_failing_to_passing(tmp_path, case):
    suite = Suite.load("example").folder
    folder = copytree(suite / "cases" / case.id, tmp_path / "copy")

    def statuses():
        commands = "python -B -m pytest", case.check.format(python="python -B", suite=f"'{suite}'")
        return [
            subprocess.run(each, shell=True, cwd=folder, capture_output=True).returncode for each in commands
        ]

    assert statuses() == [1, 1]
    source = folder / f"{case.id}.py"
    source.write_text(source.read_text().replace(*EXAMPLE_FIXES[source.name]))
    assert statuses() == [0, 0]
