"""One module for each API that models are served through."""
