from minutes import as_clock


def test_half_past():
    assert as_clock(90) == "1:30"


def test_five_past():
    assert as_clock(125) == "2:05"
