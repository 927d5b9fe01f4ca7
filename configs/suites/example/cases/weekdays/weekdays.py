def day_after(day, days):
    """The weekday so many days later, where Monday is 0 and Sunday is 6."""
    return day + days % 7
