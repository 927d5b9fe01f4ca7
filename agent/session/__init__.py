"""The bug-investigation session: its schema, its files, and reads and updates by path."""
