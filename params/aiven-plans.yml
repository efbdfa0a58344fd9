# yaml-language-server: $schema=study.schema.json
# H. Nousiainen (Aiven), "Benchmarking Kafka write throughput performance [2019 UPDATE]". Its unit is dollars a month per
# MiB/s. Make the nine services, and put their addresses here. Comments mark each departure from the source.
name: aiven-plans
title: Managed Kafka plans on three clouds, after Aiven's study
cluster:
  # The properties hold the TLS settings. The services run whatever Kafka is on offer now, not 2.1.
  provider: {kind: existing, bootstrap: "service.example.com:12693", properties: client.properties}
# Each service should be loaded from its own cloud and region, while a study has one set of load generators. Run this
# once for each cloud, from a machine there and with that cloud's candidates, then report the three runs together.
load_generators: {provider: local, heap: 4GiB}
candidates:
  # The source gives the prices of the smallest plan only. Without a price, cost is left out.
  - name: Business-4 aws
    provider: {bootstrap: "b4-aws.example.com:12693"}
    labels: {plan: Business-4, cloud: aws}
    price: {amount: 660, per: month, source: Aiven, date: "2019"}
  - name: Business-4 gcp
    provider: {bootstrap: "b4-gcp.example.com:12693"}
    labels: {plan: Business-4, cloud: gcp}
    price: {amount: 500, per: month, source: Aiven, date: "2019"}
  - name: Business-4 azure
    provider: {bootstrap: "b4-azure.example.com:12693"}
    labels: {plan: Business-4, cloud: azure}
    price: {amount: 550, per: month, source: Aiven, date: "2019"}
  - {name: Business-8 aws, provider: {bootstrap: "b8-aws.example.com:12693"}, labels: {plan: Business-8, cloud: aws}}
  - {name: Business-8 gcp, provider: {bootstrap: "b8-gcp.example.com:12693"}, labels: {plan: Business-8, cloud: gcp}}
  - {name: Business-8 azure, provider: {bootstrap: "b8-az.example.com:12693"}, labels: {plan: Business-8, cloud: azure}}
  - {name: Premium-6x-8 aws, provider: {bootstrap: "p8-aws.example.com:12693"}, labels: {plan: Premium-6x-8, cloud: aws}}
  - {name: Premium-6x-8 gcp, provider: {bootstrap: "p8-gcp.example.com:12693"}, labels: {plan: Premium-6x-8, cloud: gcp}}
  - {name: Premium-6x-8 azure, provider: {bootstrap: "p8-az.example.com:12693"}, labels: {plan: Premium-6x-8, cloud: azure}}
clusters: 1   # a service is one cluster, however often it is used
workloads:
  - name: write
    duration: 1m   # of each step; not given
    search: {find: clients, hold: 10m}
    topic: {partitions: brokers, replicas: 3}
    # The Java client in place of rdkafka_performance. Its batches are in bytes: 1 MB is where librdkafka's own limit
    # cuts the source's batches of 10,000 records.
    producers: {record_bytes: 512, settings: {compression.type: none, batch.size: 1MB}}
comparisons:
  - {subject: {cloud: aws}, baseline: {cloud: gcp}}
  - {subject: {cloud: aws}, baseline: {cloud: azure}}
  - {subject: {plan: Premium-6x-8}, baseline: {plan: Business-8}}
