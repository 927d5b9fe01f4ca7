from stock import sold_out, totals


def test_sold_out():
    assert sold_out({"tea": 0, "rice": 2}) == ["tea"]


def test_one_day():
    assert totals([("tea", 2)]) == {"tea": 2}


def test_one_week():
    assert totals([("tea", 2), ("rice", 1), ("tea", 3)]) == {"tea": 5, "rice": 1}
