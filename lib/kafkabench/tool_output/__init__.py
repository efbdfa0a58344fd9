"""What Kafka's own tools and rdkafka_performance print, for `load` and `importing` alike."""
