from shipping import amount_due, shipping_cost

assert [shipping_cost(total) for total in (1, 49.5, 50, 51)] == [5, 5, 0, 0]
assert amount_due([10, 10, 30]) == 50
