"""B-cubed precision and recall of the grouping on mixes of real bugs, with no model.

python -m benchmarks.triage_grouping
"""

import subprocess
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from debugloop.agent.frameworks.junit.sets import joined
from debugloop.agent.host.settings import Settings
from debugloop.graphs.triage import Batch, triage

from .realbugs import catalog

METHODS = ("triage", "triage, reports alone", "by error text", "one per test")


def b_cubed(found: Mapping[str, Hashable], truth: Mapping[str, Hashable]) -> tuple[float, float]:
    """Precision and recall over the tests of `truth`. A test that was not found is a group of its own."""
    precisions, recalls = [], []
    for test, cause in truth.items():
        grouped = {other for other in truth if found.get(other, other) == found.get(test, test)}
        related = {other for other in truth if truth[other] == cause}
        precisions.append(len(grouped & related) / len(grouped))
        recalls.append(len(grouped & related) / len(related))
    return mean(precisions), mean(recalls)


def all_mixes(scratch: Path) -> Iterator[tuple[str, list[catalog.Case], Path]]:
    """The catalog's mixes, then for each package one that holds all of its bugs."""
    for name, cases in catalog.mixes().items():
        yield name, cases, catalog.built(name)
    packages = defaultdict(list)
    for case in catalog.singles().values():
        packages[case["package"]].append(case)
    for package, cases in packages.items():
        if cases not in catalog.mixes().values():
            catalog.build(cases, scratch / package)
            yield f"all of {package}", cases, scratch / package


def groupings(cases: list[catalog.Case], repo: Path, scratch: Path) -> list[Mapping[str, Hashable]]:
    """A group for each failing test, by each of METHODS."""
    command, report = catalog.test_command(cases), scratch / "report.xml"
    reporting = f"{command} -p no:cacheprovider --junitxml={report}"
    subprocess.run(reporting, shell=True, cwd=repo, capture_output=True)
    failures = {test: each.failure for test, each in joined([report], None).results.items() if each.failure}
    return [
        _labels(triage(repo, settings=Settings(test_cmd=command))),
        _labels(triage(scratch, [report], settings=Settings())),
        {test: (failure.type, failure.message.partition("\n")[0]) for test, failure in failures.items()},
        {},
    ]


def _labels(batch: Batch) -> dict[str, str]:
    return {test: group.id for group in batch.groups for test in group.tests}


def main() -> None:
    print(f"| Mix | Bugs | Failing | {' | '.join(METHODS)} |\n{'|---' * (3 + len(METHODS))}|")
    with TemporaryDirectory() as scratch:
        for name, cases, repo in all_mixes(Path(scratch)):
            truth = {test: case["id"] for case in cases for test in case["failing_tests"]}
            scores = [b_cubed(found, truth) for found in groupings(cases, repo, Path(scratch))]
            cells = " | ".join(f"{precision:.2f} / {recall:.2f}" for precision, recall in scores)
            print(f"| {name} | {len(cases)} | {len(truth)} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
