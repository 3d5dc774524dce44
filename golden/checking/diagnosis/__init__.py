"""From a wrong layer to its origin and its cause."""
