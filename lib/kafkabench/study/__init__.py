"""The study file: its schema, its loading, and the points that its workloads expand to."""
