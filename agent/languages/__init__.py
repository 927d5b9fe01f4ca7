"""What a file defines and imports, whether it parses, and where a function lies."""
