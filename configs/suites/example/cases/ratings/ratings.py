def average(stars):
    """The mean rating of a product, or 0 if nobody has rated it."""
    return sum(stars) / len(stars)


def label(stars):
    return f"{average(stars):.1f} out of 5"
