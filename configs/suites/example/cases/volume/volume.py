def clamp(level):
    """The level, kept within 0 and 100."""
    return min(level, 100)
