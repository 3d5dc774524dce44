"""Gradient descent on any network: the passes, the update rules and the rate's schedules."""
