from weekdays import day_after


def test_same_week():
    assert day_after(0, 3) == 3


def test_next_week():
    assert day_after(5, 3) == 1
