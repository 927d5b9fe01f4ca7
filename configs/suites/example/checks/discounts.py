from discounts import discounted

assert [discounted(999, each) for each in (0, 25, 100)] == [999, 749, 0]
