"""The run folder: its records, its format version, and the tables that are read from it."""
