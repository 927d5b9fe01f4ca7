from stock import totals

assert totals([]) == {}
assert totals([("salt", 1), ("salt", 1), ("salt", 7), ("oil", 0)]) == {"salt": 9, "oil": 0}
