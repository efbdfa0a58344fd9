"""Importing of other tools' logs and of spreadsheets into a run."""
