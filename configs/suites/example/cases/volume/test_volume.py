from volume import clamp


def test_too_high():
    assert clamp(130) == 100


def test_too_low():
    assert clamp(-5) == 0
