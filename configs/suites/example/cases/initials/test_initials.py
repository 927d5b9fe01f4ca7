from initials import initials


def test_capitals():
    assert initials("Grace Kim") == "GK"


def test_small_letters():
    assert initials("anna de wit") == "ADW"
