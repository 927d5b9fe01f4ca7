from ratings import average, label


def test_label():
    assert label([4, 5]) == "4.5 out of 5"


def test_new_product():
    assert average([]) == 0
