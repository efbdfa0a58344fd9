"""A Kafka cluster on its hosts: software, system tuning, volumes, configs, start and teardown."""
