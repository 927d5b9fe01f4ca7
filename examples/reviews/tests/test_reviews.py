from reviews.listing import caption
from reviews.ratings import average, stars


def test_average():
    assert average([4, 5, 5]) == 4.7


def test_average_of_a_new_product():
    assert average([]) == 0


def test_stars():
    assert stars(3.2) == "***.."


def test_caption():
    assert caption("Kettle", [5, 3]) == "Kettle ****. (2)"
