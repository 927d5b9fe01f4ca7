from totals import running_totals


def test_nothing():
    assert running_totals([]) == []


def test_three():
    assert running_totals([1, 2, 3]) == [1, 3, 6]
