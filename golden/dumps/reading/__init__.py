"""From the arrays in files to the layers of a network."""
