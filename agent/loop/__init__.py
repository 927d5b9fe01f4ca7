"""The steps of the debug loop. Each takes the session and a Bench, and may be repeated after a crash."""
