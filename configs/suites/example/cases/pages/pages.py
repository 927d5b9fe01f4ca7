def page_count(items, per_page):
    """How many pages it takes to show all the items."""
    return items // per_page


def page(items, number, per_page):
    """The items on a page; the first page is number 1."""
    start = (number - 1) * per_page
    return items[start : start + per_page]
