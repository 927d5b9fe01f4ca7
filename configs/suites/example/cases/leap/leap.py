def is_leap(year):
    """Whether the year has 366 days in the Gregorian calendar."""
    return year % 4 == 0 and year % 100 != 0
