title: Managed Kafka plans on three clouds, from Aiven's published figures
publisher: Aiven (H. Nousiainen)
source: Benchmarking Kafka write throughput performance [2019 UPDATE]
notes:
  - Producers of 512-byte records were added over TLS until throughput stopped rising, on Kafka 2.1 with 3 replicas.
  - The source gives the prices of the smallest plan only, and its rates are rounded.
comparisons:
  - {subject: Business-4 aws, baseline: Business-4 gcp}
  - {subject: Business-4 aws, baseline: Business-4 azure}
  - {subject: {plan: Premium-6x-8}, baseline: {plan: Business-8}}
