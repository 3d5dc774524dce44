"""Recomputing a stretch of the network, with or without a fault."""
