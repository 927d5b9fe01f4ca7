from celsius import to_celsius

assert [round(to_celsius(each)) for each in (212, -40, 50)] == [100, -40, 10]
