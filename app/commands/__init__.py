"""The commands, which `cli.py` lists. Each imports what it needs when it is called."""
