"""Ground truth: reading, validation and joining of measured markers to a recording."""
