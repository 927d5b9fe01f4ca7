from scores import spread, top_scores


def test_spread():
    assert spread([40, 90, 70]) == 50


def test_podium():
    assert top_scores([40, 90, 70, 10], 3) == [90, 70, 40]
