from median import median

assert median([5, 8, 1, 7, 2]) == 5
assert median([3, 9, 4]) == 4
