def average(ratings):
    return round(sum(ratings) / len(ratings), 1)


def stars(rating):
    full = round(rating)
    return "*" * full + "." * (5 - full)
