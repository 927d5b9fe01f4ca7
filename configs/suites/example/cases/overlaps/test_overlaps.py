from overlaps import overlap


def test_shared_hour():
    assert overlap((9, 11), (10, 12))


def test_back_to_back():
    assert not overlap((9, 10), (10, 11))
