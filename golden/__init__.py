"""The golden model: networks, number formats, dumps and their comparison."""
