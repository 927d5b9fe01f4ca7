from shipping import amount_due


def test_one_book():
    assert amount_due([12]) == 17


def test_two_books():
    assert amount_due([20, 30]) == 50
