"""A result as a file: an HTML page, or JUnit XML."""
