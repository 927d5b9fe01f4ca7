def with_defaults(options, defaults):
    """The options, with the defaults for those that are not given."""
    return {**options, **defaults}
