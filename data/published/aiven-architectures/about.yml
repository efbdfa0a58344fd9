title: Graviton, Intel and AMD for Apache Kafka, from Aiven's published figures
publisher: Aiven
source: Kafka Benchmarking on AWS Graviton2, Graviton3 and AMD (The New Stack, 2023)
notes:
  - Three brokers ran Kafka 3.3 with 2,000 partitions, under 8 producers and 8 consumers of 500-byte records.
  - The source gives rounded costs and no rates, so percentages worked out here differ a little from its own.
baseline: m5.2xlarge
