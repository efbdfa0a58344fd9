"""The run folder: its records, its format version, and the tidy tables read from it."""
