def running_totals(amounts):
    """After each amount, the sum so far."""
    return [sum(amounts[:at]) for at in range(len(amounts))]
