"""Scripted answers for the example suite, and tiny suites to evaluate on."""

from projects import Project
from scripted import analysis, change, conclusion, purpose_of, text_of

from debugloop.agent.evaluation.folder import EvaluationFolder
from debugloop.agent.evaluation.plan import Plan
from debugloop.agent.evaluation.suite import Case, Suite
from debugloop.agent.evaluation.summary import Result
from debugloop.agent.evaluation.variants import Variant
from debugloop.agent.host.settings import Settings

EXAMPLE_FIXES = {
    "pages.py": ("    return items // per_page", "    return -(-items // per_page)"),
    "ratings.py": (
        "    return sum(stars) / len(stars)",
        "    return sum(stars) / len(stars) if stars else 0",
    ),
    "headers.py": ('    name, value = line.split(":")', '    name, value = line.split(":", 1)'),
    "stock.py": (
        "        stock[product] = quantity",
        "        stock[product] = stock.get(product, 0) + quantity",
    ),
    "scores.py": ("    return sorted(scores)[:count]", "    return sorted(scores, reverse=True)[:count]"),
    "shipping.py": ("    if total > 50:", "    if total >= 50:"),
    "initials.py": (
        '    return "".join(part[0] for part in name.split())',
        '    return "".join(part[0] for part in name.split()).upper()',
    ),
    "leap.py": (
        "    return year % 4 == 0 and year % 100 != 0",
        "    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
    ),
    "median.py": ("    return values[len(values) // 2]", "    return sorted(values)[len(values) // 2]"),
    "minutes.py": (
        '    return f"{minutes // 60}:{minutes % 60}"',
        '    return f"{minutes // 60}:{minutes % 60:02}"',
    ),
    "suffixes.py": ('    return name.split(".", 1)[0]', '    return name.rsplit(".", 1)[0]'),
    "discounts.py": ("    return cents * percent // 100", "    return cents * (100 - percent) // 100"),
    "unique.py": ("    return sorted(set(items))", "    return list(dict.fromkeys(items))"),
    "chunks.py": (
        "    return [items[at : at + size] for at in range(0, len(items) - size + 1, size)]",
        "    return [items[at : at + size] for at in range(0, len(items), size)]",
    ),
    "volume.py": ("    return min(level, 100)", "    return max(0, min(level, 100))"),
    "counting.py": ('    return len(text.split(" "))', "    return len(text.split())"),
    "versions.py": ('    return version.split(".")', '    return [int(part) for part in version.split(".")]'),
    "weekdays.py": ("    return day + days % 7", "    return (day + days) % 7"),
    "celsius.py": ("    return fahrenheit - 32 * 5 / 9", "    return (fahrenheit - 32) * 5 / 9"),
    "overlaps.py": (
        "    return first[0] <= second[1] and second[0] <= first[1]",
        "    return first[0] < second[1] and second[0] < first[1]",
    ),
    "defaults.py": ("    return {**options, **defaults}", "    return {**defaults, **options}"),
    "hosts.py": ('    return host.replace("www.", "")', '    return host.removeprefix("www.")'),
    "totals.py": (
        "    return [sum(amounts[:at]) for at in range(len(amounts))]",
        "    return [sum(amounts[: at + 1]) for at in range(len(amounts))]",
    ),
    "permissions.py": (
        "    return any(role in roles for role in needed)",
        "    return all(role in roles for role in needed)",
    ),
}
GIVE_UP = "Give up at once."


def answer(request, fixes=EXAMPLE_FIXES):
    """The right fix for the file that the request names, unless its prompts say to give up."""
    text = text_of(request)
    if purpose_of(request) == "conclude":
        return conclusion()
    if purpose_of(request) == "analyze":
        return analysis(confidence=0.2, handover="Too hard.") if GIVE_UP in text else analysis(confidence=0.9)
    file = next(file for file in fixes if file in text)
    return change(file, *fixes[file])


def variant(folder, **files):
    """A variant folder. A file's name is given with `_` for its dot."""
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return str(folder)


def make_suite(folder, *ids, check=""):
    """Cases that share one buggy project. Its test is a bare script, which starts far sooner than pytest."""
    project = Project.create(
        folder / "shop",
        {
            "scores.py": "def top_scores(scores, count):\n    return sorted(scores)[:count]\n",
            "test_scores.py": "from scores import top_scores\n\nassert top_scores([1, 3, 2], 2) == [3, 2]\n",
        },
    )
    cases = [Case(id=name, repo="shop", test_cmd="python test_scores.py", check=check) for name in ids]
    (folder / "suite.toml").write_text("\n".join(case.as_toml() for case in cases))
    return project


def proposing(text, file="system.md", search=""):
    return f"An idea.\n\n{file}\n<<<<<<< SEARCH\n{search}\n=======\n{text}\n>>>>>>> REPLACE\n"


def make_suite_of_unrelated(folder, count=10):
    """Each case has a word of its own in its source, and its check has another."""
    cases = []
    for number in range(count):
        source = f"def top_scores(scores, count):\n    # mark-{number}-\n    return sorted(scores)[:count]\n"
        test = "from scores import top_scores\n\nassert top_scores([1, 3, 2], 2) == [3, 2]\n"
        Project(folder / f"shop{number}").write({"scores.py": source, "test_scores.py": test})
        facts = {"repo": f"shop{number}", "test_cmd": "python test_scores.py", "check": "echo hidden-word"}
        cases.append(Case(id=str(number), **facts))
    (folder / "suite.toml").write_text("\n".join(case.as_toml() for case in cases))


def ledger_with(folder, statuses, **fields):
    """A ledger that holds {variant: {case: "FN..."}}: Fixed, Not fixed, Provider error or Set-up error."""
    names = {"F": "fixed", "N": "not_fixed", "P": "provider_error", "S": "setup_error"}
    ids = dict.fromkeys(case for cases in statuses.values() for case in cases)
    suite = Suite("bugs", folder, [Case(id=case, setup="true", check="true") for case in ids])
    variants = [Variant(name, "0" * 12, Settings(model="scripted"), {}) for name in statuses]
    repeats = max(len(letters) for cases in statuses.values() for letters in cases.values())
    folder.mkdir(exist_ok=True)
    ledger = EvaluationFolder(folder, Plan.of(suite, variants, repeats))
    for attempt in ledger.plan.attempts:
        case, name, repeat = attempt.key
        if letter := statuses[name].get(case, "")[repeat - 1 : repeat]:
            known = {"session": attempt.session_id, "replies_hash": attempt.session_id} | fields
            ledger.append(
                attempt, Result(case=case, variant=name, repeat=repeat, status=names[letter], **known)
            )
    return ledger
