def totals(deliveries):
    """How many of each product arrived, from (product, quantity) pairs."""
    stock = {}
    for product, quantity in deliveries:
        stock[product] = quantity
    return stock


def sold_out(stock):
    return sorted(product for product, quantity in stock.items() if quantity == 0)
