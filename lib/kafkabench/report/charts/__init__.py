"""Charts: matplotlib figures in one style, which can be changed before they are shown or saved."""
