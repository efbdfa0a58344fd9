"""Statistics on the tidy tables: pure functions, DataFrame in and out."""
