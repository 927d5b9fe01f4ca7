"""Taking a patch to its destination, as a commit that holds it alone and has passed as it is."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Protocol

from ..domain.markdown import inline, within_limit
from ..domain.text import counted, headline, listed
from ..domain.tickets import Home
from ..errors import UsageError
from ..host import ci
from ..host.git import GitError, enclosing_top, git, names, prefix_of, top_of
from ..host.masking import Masker
from .apply import DeliveryError, apply_patch
from .commits import (
    commit_tree,
    parents_of,
    paths_unlike,
    resolve,
    sign_off,
    tree_with,
    with_trailer,
    write_differences,
)
from .forge import Forge
from .patches import PatchConflictError, paths_in
from .request_branches import (
    BRANCH_PREFIX,
    Base,
    Place,
    below_our_commits,
    next_commit,
    presumed_base,
    published_base,
    update_number,
)


class Destination(NamedTuple):
    """Where a patch is to go."""

    apply: bool = False
    branch: str = ""
    pr: bool = False
    signoff: bool = False

    def check(self, repo: Path) -> None:
        """Raises UsageError, before any work is done, if it could not get there."""
        if self.pr:
            Forge(repo).check()
        if self.branch:
            check_branch(repo, self.branch, may_exist=self.pr)
        if self.signoff and not (self.branch or self.pr):
            raise UsageError("--signoff is for a commit: add --branch or --pr")
        if self.signoff:
            sign_off(repo)

    def objection(self, repo: Path, most_updates: int) -> str:
        """Why no patch is worth paying for: its request could take no more. The remote is not asked.

        In CI, a patch with no destination is for a later step to push.
        """
        with suppress(UsageError):
            if self.pr or (ci.is_ci() and not any(self) and enclosing_top(repo)):
                return _over_the_cap(repo, presumed_base(Forge(repo)), most_updates)
        return ""

    @property
    def flags(self) -> list[str]:
        """Those of `debugloop apply`."""
        return (
            ["--branch", self.branch] * bool(self.branch) + ["--pr"] * self.pr + ["--signoff"] * self.signoff
        )


class PlannedCommit(NamedTuple):
    """What is about to be committed."""

    base: Base
    tree: str
    left_out: list[str]
    """The files that were otherwise when the patch passed."""
    home: Home


class Tester(Protocol):
    @property
    def digests(self) -> Mapping[str, str]:
        """Of the user's files on which the patch passed."""

    def fault_of(self, planned: PlannedCommit) -> str: ...


class Wording(NamedTuple):
    title: str
    message: str
    """Of the commit. Its first line is the title."""
    body: str
    """Of a pull request."""


class Description(NamedTuple):
    word: Callable[[PlannedCommit], Wording]
    """Gives masked text."""
    failure: str
    """The same whenever the same thing is broken, so that its request is found again."""


@dataclass
class Delivery:
    applied: list[str] = field(default_factory=list)
    branch: str = ""
    pull_request: str = ""
    error: str = ""
    retry: list[str] | None = None
    """The flags with which to ask again, if the patch itself is not at fault."""


@dataclass
class Deliverer:
    """Delivers one patch. `repo` is a resolved path."""

    repo: Path
    patch: bytes
    tester: Tester
    masker: Masker
    most_updates: int
    """How many commits may be added to a request for its own red builds."""
    test: bytes = b""
    """One that we wrote and that the user's files already have. A commit needs it too."""

    def deliver(self, to: Destination, description: Description) -> Delivery:
        """Commit the patch, push it and apply it, as far as each is asked for and until one fails."""
        done = Delivery(retry=to.flags)
        try:
            if to.pr:
                self._propose(to, description, done)
            elif to.branch:
                planned = self._planned(Base(resolve(self.repo, "HEAD")))
                message = self._message(to, description.word(planned))
                commit = commit_tree(self.repo, planned.tree, [planned.base.commit], message)
                git(self.repo, "update-ref", "-m", "debugloop", f"refs/heads/{to.branch}", commit, "")
                done.branch = to.branch
            done.retry = None
            done.applied = apply_patch(self.repo, self.patch) if to.apply else []
        except (DeliveryError, UsageError, OSError) as error:
            missing = "pull request" if to.pr else "branch"
            said = str(error) if done.retry is None else f"no {missing} was made: {error}"
            is_kept = done.branch and done.retry is not None
            done.error = self.masker.mask(
                said + f"; the patch is on the local branch {done.branch}" * bool(is_kept)
            )
        return done

    def test_request_now(self) -> None:
        """Have the commit of a pull request judged now, for a later step that may run no test.

        That step meets whatever is wrong again, and reports it.
        """
        with suppress(DeliveryError, UsageError, OSError):
            self._planned(presumed_base(Forge(self.repo)))

    def _message(self, to: Destination, wording: Wording) -> str:
        return with_trailer(wording.message, sign_off(self.repo)) if to.signoff else wording.message

    def _planned(self, base: Base) -> PlannedCommit:
        """Raises DeliveryError, saying what to publish first, unless the patch stands on `base`."""
        top = top_of(self.repo)
        if not base.commit or top != enclosing_top(self.repo):
            raise DeliveryError("the project has no commit yet. Commit your files first. The patch is kept")
        left_out = paths_unlike(top, base.commit, self.tester.digests)
        try:
            lacks_test = self.test and not set(left_out).isdisjoint(paths_in(self.test))
            patches = [self.test, self.patch] if lacks_test else [self.patch]
            tree = tree_with(self.repo, base.commit, patches)
            planned = PlannedCommit(base, tree, left_out, Forge(self.repo).home(base.remote))
        except PatchConflictError as error:
            said, left_out = f"the patch does not fit {error} as {base.name} has it.", [str(error)]
        else:
            if planned.tree == resolve(top, f"{base.commit}^{{tree}}"):
                said = f"the patch changes nothing in {base.name}."
            elif fault := self.tester.fault_of(planned):
                said = f"the patch does not pass on {base.name} alone. {fault.rstrip('.')}."
            else:
                return planned
        raise DeliveryError(f"{said} {_remedy(top, base, left_out)}The patch is kept")

    def _propose(self, to: Destination, description: Description, done: Delivery) -> None:
        repo, forge = self.repo, Forge(self.repo)
        unreachable, heads = None, dict[str, str]()
        try:
            base, heads = published_base(forge), forge.heads(forge.remote)
        except GitError as error:
            base, unreachable = presumed_base(forge), error
        if objection := _over_the_cap(repo, base, self.most_updates):
            done.retry = None
            raise DeliveryError(objection)
        try:
            planned = self._planned(base)
        except DeliveryError as error:
            raise unreachable or error from None
        update = update_number(repo, base)
        if update and base.remote == forge.remote and to.branch in ("", base.branch):
            if unreachable:
                raise unreachable
            self._update(forge, planned, to, description.word(planned), done)
            return
        key = hashlib.sha256(f"{base.branch} {prefix_of(repo)} {description.failure}".encode()).hexdigest()
        branch = to.branch or BRANCH_PREFIX + key[:10]
        while (
            stands_elsewhere := _stands_elsewhere(forge, branch, heads.get(branch, ""), base)
        ) and not to.branch:
            branch += f"-{base.commit[:7]}"
        ref, tip = f"refs/heads/{branch}", heads.get(branch, "")
        found = git(repo, "for-each-ref", "--format=%(objectname) %(worktreepath)", ref)
        local, _, checkout = os.fsdecode(found).strip().partition(" ")
        is_theirs = checkout or any(below_our_commits(repo, each) == each for each in (local, tip) if each)
        elsewhere = to._replace(branch=f"{branch}-{planned.tree[:7]}").flags
        if is_theirs or stands_elsewhere or (forge.remote, branch) == (base.remote, base.branch):
            done.retry = elsewhere
            raise DeliveryError(f"the branch {branch} holds other work, so it was left as it is")
        if to.signoff and tip and _lacks_sign_off(repo, base.commit, tip):
            done.retry = elsewhere
            raise DeliveryError(f"the branch {branch} has a commit with no sign-off, and no push is forced")
        wording = description.word(planned)
        message = self._message(to, wording)
        commit = next_commit(repo, planned.tree, base.commit, tip, message, Place(branch, update))
        # The local branch gets the commit first, so that a failure to push loses nothing.
        git(repo, "update-ref", "-m", "debugloop", ref, commit, local)
        done.branch = branch
        if unreachable:
            raise unreachable
        forge.push(commit, branch)
        text = wording.body, wording.title, base.branch
        request = forge.find_request(branch, base.remote)
        # With later updates on the branch, this patch's text would describe only a part.
        if request and resolve(repo, f"{commit}^{{tree}}") == planned.tree:
            forge.edit_request(request, *text)
        done.pull_request = request.url if request else forge.open_request(branch, base.remote, *text)

    def _update(
        self, forge: Forge, planned: PlannedCommit, to: Destination, wording: Wording, done: Delivery
    ) -> None:
        """Add to the branch of ours that was built, and to its request. No local branch changes."""
        repo, base = self.repo, planned.base
        tip = forge.heads(base.remote)[base.branch]
        place = Place(base.branch, update_number(repo, base))
        commit = next_commit(repo, planned.tree, base.commit, tip, self._message(to, wording), place)
        if tip not in (base.commit, commit):
            done.retry = None
            raise DeliveryError(f"{base.name} has moved on since this commit, so nothing was pushed")
        forge.push(commit, base.branch)
        done.branch, done.retry = base.branch, None
        request = next(filter(None, (forge.find_request(base.branch, each) for each in forge.homes)), None)
        if not request:
            raise DeliveryError(f"the commit was pushed to {base.branch}, which has no open request")
        done.pull_request = request.url
        if (marker := f"<!-- debugloop {planned.tree} -->") not in request.body:
            heading = f"{marker}\n\n## Update {place.update}: {inline(wording.title)}"
            forge.edit_request(request, within_limit([request.body.strip(), heading, wording.body.strip()]))


def check_branch(repo: Path, name: str, *, may_exist: bool = False) -> None:
    """Raises UsageError unless a branch of this name can be made."""
    if not enclosing_top(repo.resolve()):
        raise UsageError(f"--branch needs a git repository, and {repo} is in none: use --apply")
    try:
        git(repo, "check-ref-format", f"refs/heads/{name}")
        if name.startswith("-") or name in ("HEAD", "@"):
            raise ValueError(name)
    except (GitError, ValueError) as error:
        raise UsageError(f"{headline(name)!r} is not a valid branch name") from error
    taken = git(repo, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    # With no commit yet, the current branch has no ref, and making it would move HEAD.
    taken += git(repo, "branch", "--show-current")
    for other in os.fsdecode(taken).split():
        is_clash = f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/")
        if is_clash and not (may_exist and other == name):
            raise UsageError(f"there is already a branch {other}: choose another name than {name}")


def _over_the_cap(repo: Path, base: Base, most: int) -> str:
    if (number := update_number(repo, base)) <= most:
        return ""
    return (
        f"the request of {base.branch} has had {counted(number - 1, 'update')}, and max_request_updates "
        f"allows {most}, so nothing more is pushed: finish it by hand, or raise that setting"
    )


def _stands_elsewhere(forge: Forge, branch: str, tip: str, base: Base) -> bool:
    """Whether our commits there rest on history that `base` lacks. One more would publish it, or undo it."""
    if not tip:
        return False
    forge.fetch(forge.remote, branch, tip)
    below = below_our_commits(forge.repo, tip)
    return below != tip and not forge.has_in(base.remote, base.branch, below, base.commit)


def _lacks_sign_off(repo: Path, base: str, tip: str) -> bool:
    return bool(git(repo, "rev-list", "--invert-grep", "--grep=^Signed-off-by: ", f"{base}..{tip}"))


def _remedy(top: Path, base: Base, left_out: list[str]) -> str:
    """What to publish, of the files that the patch passed with. Empty if the user holds nothing back."""
    head = resolve(top, "HEAD") or base.commit
    committed = set(
        names(git(top, "diff-tree", "-r", "-z", "--name-only", "--no-renames", base.commit, head))
    )
    steps = []
    with TemporaryDirectory(prefix="debugloop-commit-") as unused:
        loose = sorted(write_differences(top, head, Path(unused)).intersection(left_out))
    if loose:
        steps.append(f"commit{' and push' * bool(base.branch)} what it needs of {listed(loose)}")
    if base.branch and committed.intersection(left_out):
        if ci.may_be_trial_merge(head) and len(parents_of(top, head)) == 2:
            steps.append(f"merge the request's target into {base.branch}")
        else:
            log = git(top, "log", "--no-show-signature", "--format=%h (%s)", f"{base.commit}..{head}")
            subjects = [headline(line, 60) for line in log.decode(errors="replace").splitlines()]
            steps.append(f"push {listed(subjects, 3)} to {base.remote}")
    return f"First {', and '.join(steps)}. " if steps else ""
