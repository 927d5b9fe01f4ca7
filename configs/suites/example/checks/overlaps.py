from overlaps import overlap

assert not overlap((10, 11), (9, 10))
assert overlap((1, 9), (3, 4))
