"""The corners of a model's arithmetic: inputs that reach them, and which were reached."""
