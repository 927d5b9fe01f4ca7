"""Real bugs in projects that unittest, Django, Node's runners, Go and cargo test."""
