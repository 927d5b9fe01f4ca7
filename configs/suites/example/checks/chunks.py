from chunks import chunks

assert chunks([1], 5) == [[1]]
assert chunks([], 3) == []
assert chunks([1, 2, 3, 4, 5], 3) == [[1, 2, 3], [4, 5]]
