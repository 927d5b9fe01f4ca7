"""Python, through its own parser."""
