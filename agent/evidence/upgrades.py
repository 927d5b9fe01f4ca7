"""The recent changes of packages' versions that bear on a failure."""

from collections.abc import Iterator, Sequence

from ..domain.file_names import Ecosystem, ecosystem_of, is_lock_file
from ..domain.results import SuiteRun, own_tests
from ..domain.suspects import Evidence, Upgrade
from ..domain.text import listed, printable
from ..frameworks.runner import Runner
from .bumps import Bump, bumps_in, manifests_for, present_versions
from .codebase import Codebase
from .installed import Installed, Package
from .locate import TARGETS, varied_sample
from .package_ties import Candidate, Failures, Tie

UPGRADES = 3
HOPS = 2
DECLARED_PACKAGES = 500


def related_upgrades(
    runner: Runner, run: SuiteRun, targets: Sequence[str], evidence: Evidence, since: str = ""
) -> list[Upgrade]:
    """The few that these failing tests pass through, name or use, closest first.

    If there is none, those that the packages which they use depend on. `evidence` gives the suspects.
    """
    codebase, masker = Codebase(runner.suite.workspace), runner.suite.masker
    failures = Failures(codebase, run, varied_sample(run, own_tests(targets), TARGETS), evidence)
    manifests = manifests_for(codebase, failures.files or codebase.sources)
    if not (bumps := bumps_in(codebase, manifests, since)):
        return []
    inside = [frame.file for frame in reversed(failures.stack) if "node_modules/" in frame.file]
    installed = Installed(runner, [*failures.files, *inside])

    def candidate(ecosystem: Ecosystem, name: str) -> Candidate:
        return Candidate(ecosystem, installed.named(ecosystem, name), failures, codebase, installed, masker)

    pairs = ((bump, candidate(bump.ecosystem, bump.name)) for bump in bumps)
    tied = [
        (bump, each) for bump, each in pairs if each.tie is not None and not _is_of_another_copy(bump, each)
    ]
    tied.sort(key=lambda pair: pair[1].tie or 0)
    if tied:
        return [_upgrade(bump, each, each) for bump, each in tied[:UPGRADES]]
    declared = [*dict.fromkeys(_declared(codebase, manifests))][:DECLARED_PACKAGES]
    used = (each for key in declared if (each := candidate(*key)).tie is not None)
    by_key = {(bump.ecosystem, bump.name): bump for bump in bumps}
    behind = {
        key: user
        for user in used
        for name in _needed_by(user.package, user.ecosystem, installed)
        if (key := (user.ecosystem, name)) in by_key
    }
    return [_upgrade(by_key[key], candidate(*key), user) for key, user in [*behind.items()][:UPGRADES]]


def _declared(codebase: Codebase, manifests: Sequence[str]) -> Iterator[tuple[Ecosystem, str]]:
    for file in manifests:
        if (ecosystem := ecosystem_of(file)) and not is_lock_file(file):
            yield from ((ecosystem, name) for name in present_versions(codebase, file))


def _is_of_another_copy(bump: Bump, candidate: Candidate) -> bool:
    """A lock file may hold several versions, of which the project's own has stayed."""
    return candidate.package.version in bump.kept and candidate.tie != Tie.STACK


def _needed_by(package: Package, ecosystem: Ecosystem, installed: Installed) -> list[str]:
    """Nearest first."""
    found = dict.fromkeys(package.requires)
    for _ in range(HOPS - 1):
        found |= {name: None for each in [*found][:100] for name in installed.named(ecosystem, each).requires}
    return list(found)


def _upgrade(bump: Bump, changed: Candidate, used: Candidate) -> Upgrade:
    """`used` is what the failure is tied to: the changed package, or one that depends on it."""

    def safe(text: str) -> str:
        return printable(changed.masker.mask(text))

    version = changed.package.version
    return Upgrade(
        package=safe(changed.package.name),
        old=safe(listed(bump.old, 4)),
        new=safe(listed(bump.new, 4)),
        installed=safe(version) * (version not in bump.new),
        files=list(map(safe, bump.files[:4])),
        through=safe(used.package.name) * (used is not changed),
        gone={name: list(map(safe, near)) for name, near in changed.gone.items()},
        api=list(map(safe, used.pieces())),
        uses=list(map(printable, used.uses())),
    )
