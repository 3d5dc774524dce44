"""From the layers of a network to files."""
