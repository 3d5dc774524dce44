"""The designs under test: a user's RTL, and our engine."""
