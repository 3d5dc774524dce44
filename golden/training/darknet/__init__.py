"""Training as a cfg asks for it."""
