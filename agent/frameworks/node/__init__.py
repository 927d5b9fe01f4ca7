"""Jest, Vitest, Mocha and node:test."""
