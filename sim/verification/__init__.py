"""Verifying a design that has streams, with no bench to write. See docs/verify.md."""
