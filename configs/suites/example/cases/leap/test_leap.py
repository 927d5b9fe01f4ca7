from leap import is_leap


def test_usual_leap_year():
    assert is_leap(2024)


def test_century():
    assert not is_leap(1900)


def test_year_2000():
    assert is_leap(2000)
