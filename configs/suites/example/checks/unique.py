from unique import without_repeats

assert without_repeats(list("banana")) == ["b", "a", "n"]
