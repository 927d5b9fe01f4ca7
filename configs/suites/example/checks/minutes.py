from minutes import as_clock

assert [as_clock(each) for each in (0, 9, 600, 70)] == ["0:00", "0:09", "10:00", "1:10"]
