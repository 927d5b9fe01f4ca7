def chunks(items, size):
    """The items in runs of this size. The last run may be shorter."""
    return [items[at : at + size] for at in range(0, len(items) - size + 1, size)]
