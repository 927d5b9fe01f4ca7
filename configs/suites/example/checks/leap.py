from leap import is_leap

assert [is_leap(year) for year in (1600, 2100, 2400, 2023)] == [True, False, True, False]
