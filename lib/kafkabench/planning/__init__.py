"""Planning a study: trial order, duration, cost and rehearsal. Nothing here starts a cluster."""
