from headers import parse_header

assert parse_header("Date: 12:30:05") == ("date", "12:30:05")
assert parse_header("Via:") == ("via", "")
