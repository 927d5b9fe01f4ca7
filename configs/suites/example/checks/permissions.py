from permissions import may_edit

assert may_edit(set(), [])
assert not may_edit({"b"}, ["a", "b", "c"])
