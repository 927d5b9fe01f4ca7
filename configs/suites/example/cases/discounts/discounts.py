def discounted(cents, percent):
    """The price in cents after a discount, rounded down."""
    return cents * percent // 100
