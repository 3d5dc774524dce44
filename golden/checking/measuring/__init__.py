"""How far one layer of a dump is from the right values."""
