"""What each port of a user's module is for."""
