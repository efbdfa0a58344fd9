"""Load generation: the load drivers, and the trials that run, measure and verify the load."""
