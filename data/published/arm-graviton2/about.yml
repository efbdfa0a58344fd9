title: Graviton2 against x86 for Apache Kafka, from Arm's published figures
publisher: Arm
source: Benchmarking Apache Kafka for Cost-Performance on Amazon Web Services
notes:
  - Three brokers ran Kafka 2.6.0 on OpenJDK 14, with 64 partitions, 3 replicas and 100-byte records.
  - Rates are sums over 4 producers or 64 consumers, and a number of records, such as 100M, is that of each client.
  - The r6g instances have Graviton2 processors. The r5 and r5a instances have x86 processors.
  - Prices are the brokers' hourly list prices alone. Those of r5a are the ones that the source's cost table implies.
  - The source gives its latency and storage results only as charts, so they are not here.
comparisons:
  - {subject: r6g.xlarge, baseline: r5.xlarge}
  - {subject: r6g.xlarge, baseline: r5a.xlarge}
  - {subject: r6g.2xlarge, baseline: r5.2xlarge}
  - {subject: r6g.2xlarge, baseline: r5a.2xlarge}
  - {subject: r6g.2xlarge, baseline: r6g.xlarge}
  - {subject: r5.2xlarge, baseline: r5.xlarge}
