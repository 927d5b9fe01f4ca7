from .ratings import average, stars


def caption(product, ratings):
    return f"{product} {stars(average(ratings))} ({len(ratings)})"
