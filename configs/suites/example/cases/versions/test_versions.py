from versions import is_newer


def test_minor():
    assert is_newer("1.3", "1.2")


def test_two_digits():
    assert is_newer("1.10", "1.9")
