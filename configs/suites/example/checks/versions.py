from versions import is_newer

assert is_newer("10.0", "9.9.9")
assert not is_newer("2.2", "2.11")
