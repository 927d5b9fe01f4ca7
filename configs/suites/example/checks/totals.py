from totals import running_totals

assert running_totals([5, -5, 2, 2]) == [5, 0, 2, 4]
