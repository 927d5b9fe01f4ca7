from permissions import may_edit


def test_all_roles():
    assert may_edit({"staff", "editor"}, ["staff", "editor"])


def test_one_of_two():
    assert not may_edit({"staff"}, ["staff", "editor"])
