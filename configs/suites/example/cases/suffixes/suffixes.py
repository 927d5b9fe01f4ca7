def without_extension(name):
    """A file's name without its last extension."""
    return name.split(".", 1)[0]
