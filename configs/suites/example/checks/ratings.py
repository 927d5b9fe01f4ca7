from ratings import average, label

assert average(()) == 0
assert average([3]) == 3
assert average([1, 2]) == 1.5
assert label([]) == "0.0 out of 5"
