"""Statistics on the results table, as small steps that take and return DataFrames."""
