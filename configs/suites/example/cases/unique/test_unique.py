from unique import without_repeats


def test_repeats():
    assert without_repeats([1, 1, 2]) == [1, 2]


def test_order():
    assert without_repeats([3, 1, 3, 2]) == [3, 1, 2]
