"""Builds a Kafka cluster on its hosts: software, kernel tuning, volumes, configs and servers."""
