"""Parsers for the output of Kafka's perf tools and rdkafka_performance."""
