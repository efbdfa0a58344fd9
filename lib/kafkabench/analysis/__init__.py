"""Statistics on the tidy tables: small steps, DataFrame in and DataFrame out."""
