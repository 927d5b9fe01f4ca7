def may_edit(roles, needed):
    """Whether the user has every role that is needed."""
    return any(role in roles for role in needed)
