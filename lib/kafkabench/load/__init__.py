"""Load: the drivers that make it, and the trials that measure and check it."""
