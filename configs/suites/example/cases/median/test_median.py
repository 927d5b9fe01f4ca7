from median import median


def test_in_order():
    assert median([1, 2, 9]) == 2


def test_out_of_order():
    assert median([9, 1, 2]) == 2
