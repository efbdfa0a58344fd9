"""Other tools' output and spreadsheets: their readers, and the run that they make."""
