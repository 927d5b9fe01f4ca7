from suffixes import without_extension

assert without_extension("a.b.c.d") == "a.b.c"
assert without_extension("README") == "README"
