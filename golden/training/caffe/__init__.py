"""Training as a solver prototxt asks for it."""
