"""The whitepaper: its figures, tables and sentences, and the page that holds them."""
