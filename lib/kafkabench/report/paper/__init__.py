"""The whitepaper's text: Jinja templates over the tables that the analysis notebooks saved.

Nothing here calculates a result or opens a run, so a sentence cannot disagree with a table.
"""
