"""The recent changes of packages' versions that bear on a failure."""

from collections.abc import Iterator, Sequence
from functools import cache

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

    If none is tied closely, also those that the packages which they use depend on.
    `evidence` gives the suspects.
    """
    codebase, masker = Codebase(runner.suite.workspace), runner.suite.masker
    failures = Failures(codebase, run, varied_sample(run, own_tests(targets), TARGETS), evidence)
    manifests = manifests_for(codebase, failures.files or codebase.sources)
    if not (bumps := bumps_in(codebase, manifests, since)):
        return []
    inside = [frame.file for frame in reversed(failures.stack) if "node_modules/" in frame.file]
    installed = Installed(runner, [*failures.files, *inside])

    @cache
    def candidate(ecosystem: Ecosystem, name: str) -> Candidate:
        return Candidate(ecosystem, installed.named(ecosystem, name), failures, codebase, installed, masker)

    changed = {(bump.ecosystem, bump.name): bump for bump in bumps}
    tied = [key for key, bump in changed.items() if _is_tied(bump, candidate(*key))]
    tied = sorted(tied, key=lambda key: candidate(*key).tie or 0)[:UPGRADES]
    is_settled = any(candidate(*key).tie != Tie.SUSPECT for key in tied)
    users: dict[tuple[Ecosystem, str], Candidate] = {}
    if not (is_settled and all(candidate(*key).is_imported for key in tied)):
        for ecosystem, name in [*dict.fromkeys(_declared(codebase, manifests))][:DECLARED_PACKAGES]:
            if (user := candidate(ecosystem, name)).is_imported and user.tie is not None:
                needed = ((ecosystem, each) for each in _needed_by(user.package, ecosystem, installed))
                users |= {key: user for key in needed if key in changed and key not in users}
    chosen = list(dict.fromkeys([*tied, *(() if is_settled else users)]))[:UPGRADES]
    return [_upgrade(changed[key], candidate(*key), users.get(key)) for key in chosen]


def _declared(codebase: Codebase, manifests: Sequence[str]) -> Iterator[tuple[Ecosystem, str]]:
    for file in manifests:
        if (ecosystem := ecosystem_of(file)) and not is_lock_file(file):
            yield from ((ecosystem, name) for name in present_versions(codebase, file))


def _is_tied(bump: Bump, candidate: Candidate) -> bool:
    """A lock file may hold several versions, of which that in use has stayed."""
    is_another_copy = candidate.package.version in bump.kept and candidate.tie != Tie.STACK
    return candidate.tie is not None and not is_another_copy


def _needed_by(package: Package, ecosystem: Ecosystem, installed: Installed) -> list[str]:
    """Nearest first."""
    found = dict.fromkeys(package.requires)
    for _ in range(HOPS - 1):
        found |= {name: None for each in [*found][:100] for name in installed.named(ecosystem, each).requires}
    return list(found)


def _upgrade(bump: Bump, changed: Candidate, user: Candidate | None) -> Upgrade:
    """`user` is a package that the failing code uses, and that depends on the changed one."""
    user = None if changed.is_imported and changed.tie is not None else user
    both = [changed, *filter(None, [user])]

    def safe(text: str) -> str:
        return printable(changed.masker.mask(text))

    version = changed.package.version
    return Upgrade(
        package=safe(changed.package.name),
        old=safe(listed(bump.old, 4)),
        new=safe(listed(bump.new, 4)),
        installed=safe(version) * (version not in bump.new),
        files=list(map(safe, bump.files[:4])),
        through=safe(user.package.name) if user else "",
        gone={name: list(map(safe, near)) for name, near in changed.gone.items()},
        api=[safe(piece) for each in both for piece in each.pieces()],
        uses=[printable(use) for each in both for use in each.uses()],
    )
