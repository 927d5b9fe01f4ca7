from weekdays import day_after

assert [day_after(6, each) for each in (0, 1, 7, 16)] == [6, 0, 6, 1]
