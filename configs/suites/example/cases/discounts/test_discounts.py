from discounts import discounted


def test_half_price():
    assert discounted(400, 50) == 200


def test_tenth_off():
    assert discounted(400, 10) == 360
