from suffixes import without_extension


def test_one_dot():
    assert without_extension("notes.txt") == "notes"


def test_two_dots():
    assert without_extension("report.v2.pdf") == "report.v2"
