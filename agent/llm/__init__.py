"""Talking to a model: the client, its budget and the embedded server."""
