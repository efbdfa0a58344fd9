"""A running cluster, read into a study. These are the defaults of a scan."""

WATCH = "30s"
MOST_READ = "256MiB"
READ_MIB_PER_S = 10.0
