"""Running a study: papermill over the phases, resuming, signals, teardown, status, doctor."""
