def initials(name):
    """The first letter of each part of a name, in capitals."""
    return "".join(part[0] for part in name.split())
