def top_scores(scores, count):
    """The best scores, best first."""
    return sorted(scores)[:count]


def spread(scores):
    return max(scores) - min(scores)
