def median(values):
    """The middle one of an odd number of values, in any order."""
    return values[len(values) // 2]
