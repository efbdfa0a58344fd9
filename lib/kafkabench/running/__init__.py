"""Running a study: the phase notebooks, resuming, teardown, status and preflight checks."""
