def bare_host(host):
    """The host's name without a leading www."""
    return host.replace("www.", "")
