from defaults import with_defaults


def test_missing():
    assert with_defaults({}, {"port": 80}) == {"port": 80}


def test_given():
    assert with_defaults({"port": 8}, {"port": 80}) == {"port": 8}
