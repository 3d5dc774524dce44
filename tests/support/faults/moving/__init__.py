"""Faults in moving data, with random parameters, in random networks. Nothing here imports the diagnosis."""
