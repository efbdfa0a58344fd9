"""A study expanded: its order, hours, dollars and rehearsal. Nothing here starts anything."""
