title: Compression codecs for large JSON documents, from HUMAN Security's published figures
publisher: HUMAN Security
source: Optimizing Kafka for Throughput
notes:
  - Five c5n.4xlarge brokers ran Kafka 3.4.0 under one producer of JSON documents of 5 to 400 KB.
  - Each figure is the highest rate that was held for 15 minutes with no queue building.
baseline: gzip
