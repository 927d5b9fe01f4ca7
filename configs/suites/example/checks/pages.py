from pages import page_count

assert [page_count(items, 4) for items in (0, 1, 4, 5, 8, 9)] == [0, 1, 1, 2, 2, 3]
