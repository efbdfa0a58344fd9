"""The sections of the paper, which lay out what the notebooks saved and put it in words."""
