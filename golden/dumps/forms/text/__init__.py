"""What the text forms share: reading and writing numbers by the million."""
