"""One session of a batch: what it needs, building its repository, judging it, and packing it to travel."""
