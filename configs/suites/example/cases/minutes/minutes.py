def as_clock(minutes):
    """A number of minutes as hours and minutes, such as 1:30."""
    return f"{minutes // 60}:{minutes % 60}"
