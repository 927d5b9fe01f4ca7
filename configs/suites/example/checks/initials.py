from initials import initials

assert initials("bo") == "B"
assert initials("Eva van Os") == "EVO"
