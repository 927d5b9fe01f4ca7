def parse_header(line):
    """The name and the value of one header line."""
    name, value = line.split(":")
    return name.strip().lower(), value.strip()


def parse_headers(text):
    return dict(parse_header(line) for line in text.splitlines() if line)
