"""General methods that recover what the hardware did. The causes say what their results mean."""
