from hosts import bare_host


def test_with_www():
    assert bare_host("www.example.org") == "example.org"


def test_www_further_in():
    assert bare_host("old.www.example.org") == "old.www.example.org"
