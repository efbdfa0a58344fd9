"""Readers of tool output and tables: text in, records out."""
