"""How long `triage` takes on a large report, against parsing it, and its peak memory.

python -m benchmarks.triage_scale
"""

import random
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

SIZES = (10_000, 100_000)
FAILURES_PER_CAUSE = 50
REPEATS = 3

_ERRORS = (
    "KeyError: 'field_{value}'",
    "TypeError: unsupported operand type(s) for +: 'int' and 'NoneType'",
    "ValueError: row {value} has no price",
)
_RULE = "_ " * 40
_RAISED = """basket = <shop.Basket object at 0x7f{value:010x}>

    def {test}(basket):
        order = basket.check_out(customer="c{value}")
>       assert {function}(order) == {value}

{file}:{line}:
{rule}
shop/orders.py:88: in dispatch
    return handler(order)
{rule}

order = Order(number={value}, lines=[])

    def {function}(order):
        rows = load(order)
>       return sum(row.price for row in rows)
E       {error}

shop/part_{cause}.py:17: {type}"""
_WRONG = """basket = <shop.Basket object at 0x7f{value:010x}>

    def {test}(basket):
        order = basket.check_out(customer="c{value}")
>       assert {function}(order) == {value}
E       {error}

{file}:{line}: AssertionError"""


def write_report(path: Path, failures: int) -> int:
    """Failures laid out as pytest's are, shuffled, each in a test of its own. Returns how many causes."""
    chance, causes = random.Random(0), failures // FAILURES_PER_CAUSE
    with path.open("w", encoding="utf-8") as report:
        report.write('<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest">')
        for number in chance.sample(range(failures), failures):
            cause, value = number % causes, 10**6 + number
            function, raises = f"total_{cause}", cause % 4
            error = (
                _ERRORS[raises - 1] if raises else f"assert 0 == {{value}}\n +  where 0 = {function}(order)"
            )
            fields = {"test": f"test_{function}_{number}", "function": function, "cause": cause}
            fields |= {"error": error.format(value=value), "type": error.partition(":")[0], "value": value}
            fields |= {"file": f"tests/test_part_{cause}.py", "line": 7 * (number // causes), "rule": _RULE}
            text = escape((_RAISED if raises else _WRONG).format(**fields))
            report.write(
                f'<testcase classname="tests.test_part_{cause}" name="{fields["test"]}" time="0.002">'
                f"<failure message={quoteattr(str(fields['error']))}>{text}</failure></testcase>"
            )
        report.write("</testsuite></testsuites>")
    return causes


def measure(report: Path) -> tuple[float, float, int, float]:
    """CPU seconds to parse and to triage, the groups, and the peak MB. Runs in a process of its own."""
    from debugloop.agent.host.settings import Settings
    from debugloop.graphs.triage import triage

    def count_groups() -> int:
        return len(triage(report.parent, [report], settings=Settings()).groups)

    groups = count_groups()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return _fastest(lambda: ElementTree.parse(report)), _fastest(count_groups), groups, peak


def _fastest(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    print(
        "| Failures | Report | Causes | Groups | Parsing | Triage | Ratio | Peak memory |\n"
        + "|---" * 8
        + "|"
    )
    totals = []
    for size in SIZES:
        with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as process:
            causes = write_report(report := Path(scratch, "report.xml"), size)
            parsing, total, groups, peak = process.submit(measure, report).result()
            totals.append(total)
            print(
                f"| {size:,} | {report.stat().st_size / 2**20:.0f} MB | {causes:,} | {groups:,} "
                f"| {parsing:.3f} s | {total:.2f} s | {total / parsing:.1f} | {peak:.0f} MB |"
            )
    print(f"\n{SIZES[1]:,} failures take {totals[1] / totals[0]:.1f} times as long as {SIZES[0]:,}.")


if __name__ == "__main__":
    main()
