from pages import page, page_count


def test_second_page():
    assert page(list("abcde"), 2, 2) == ["c", "d"]


def test_twenty_items():
    assert page_count(20, 10) == 2


def test_twenty_five_items():
    assert page_count(25, 10) == 3
