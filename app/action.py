"""The steps that action.yml adds on a pull request's build. They hold the token, and run no test.

Neither fails the job: the triage stands without them, and a fork's token cannot write.
"""

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from ..agent.domain.markdown import SIZE_LIMIT, code
from ..agent.domain.text import headline
from ..agent.errors import UsageError
from ..agent.session.view import masker_at
from ..agent.triage.batch import Batch, triage_folder
from ..agent.triage.history import load_with_status
from ..agent.triage.markdown import job_summary
from ..agent.workspace.forge import Forge


def base(forge: Forge, request: dict[str, Any]) -> None:
    """Gives the output `commit`, for `triage --against`."""
    commit = forge.fetch_merge_base(request["base"]["ref"])
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"commit={commit}\n")


def comment(forge: Forge, request: dict[str, Any]) -> None:
    folder = triage_folder(forge.repo) / os.environ["TRIAGE"]
    batch = masker_at(folder).mask_all(load_with_status(folder)[0])
    marker = f"<!-- debugloop {hashlib.sha256(os.environ['COMMENT'].encode()).hexdigest()[:12]} -->"
    text = _comment_text(batch, request["head"]["sha"])
    forge.keep_comment(request["html_url"], marker, text, may_add=bool(batch.groups))


def _comment_text(batch: Batch, commit: str) -> str:
    """Our own words go first, since a summary that is cut may end inside a block of code."""
    summary, lead = job_summary(batch), f"For the build of {code(commit[:10])}."
    if batch.pull_request:
        lead += f" The fix is in <{batch.pull_request}>."
    if len(summary) > SIZE_LIMIT:
        lead += " The job's summary has what is cut off here."
        summary = summary[:SIZE_LIMIT].rpartition("\n")[0]
    return f"{lead}\n\n{summary}"


STEPS = {
    "base": (base, "The failures are not compared with the base"),
    "comment": (comment, "No comment was written"),
}


def main(name: str) -> None:
    step, loss = STEPS[name]
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    try:
        step(Forge(Path.cwd()), event["pull_request"])
    except (UsageError, OSError) as error:
        print(f"::warning::{loss}: {headline(str(error), 400).replace('%', '%25')}")


if __name__ == "__main__":
    main(sys.argv[1])
