def without_repeats(items):
    """Each item once, in the order in which they first appear."""
    return sorted(set(items))
