def is_newer(first, second):
    """Whether the first version, such as 1.10.2, is later than the second."""
    return parts(first) > parts(second)


def parts(version):
    return version.split(".")
