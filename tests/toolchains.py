"""A scripted session with a real toolchain, and what its runs show."""

from scripted import analysis, conclusion, purpose_of, text_of


def fix_with(repo, server, changes, *arguments):
    """The command's result, each tested change's verdict, and the requests for a change."""
    left = list(changes)

    def answer(request):
        if purpose_of(request) != "change":
            return conclusion() if purpose_of(request) == "conclude" else analysis()
        return left.pop(0) if left else "HANDOVER: I have no more ideas."

    server.answer = answer
    done = repo.run("fix", "--json", *arguments)
    assert done.status == 0, done.text
    verdicts = [each["test_result"]["compared_to_previous"] for each in done.session["iterations"]]
    return done, verdicts, [text_of(each) for each in server.requests if purpose_of(each) == "change"]


def places(failure):
    return [(frame.file, frame.line) for frame in failure.frames if frame.in_project]


def statuses(run):
    return {test: result.status for test, result in run.results.items()}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
