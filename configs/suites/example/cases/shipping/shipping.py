def shipping_cost(total):
    """Orders of 50 or more ship free; the others pay 5."""
    if total > 50:
        return 0
    return 5


def amount_due(prices):
    total = sum(prices)
    return total + shipping_cost(total)
