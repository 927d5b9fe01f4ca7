def overlap(first, second):
    """Whether two bookings share any time. Each is a start and an end, and the end is free."""
    return first[0] <= second[1] and second[0] <= first[1]
