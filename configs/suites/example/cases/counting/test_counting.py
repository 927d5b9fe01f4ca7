from counting import word_count


def test_single_spaces():
    assert word_count("one two") == 2


def test_double_space():
    assert word_count("one  two") == 2
