"""The debug loop: one module for each step of the graph, any of which may be repeated after a crash."""
