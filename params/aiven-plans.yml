# yaml-language-server: $schema=study.schema.json
# H. Nousiainen (Aiven), "Benchmarking Kafka write throughput performance [2019 UPDATE]". Its unit is dollars a month per
# MiB/s. Make the nine services, and put their addresses here. Comments mark each departure from the source.
name: aiven-plans
title: Managed Kafka plans on three clouds, after Aiven's study
cluster:
  # The properties hold the TLS settings. The services run whatever Kafka is on offer now, not 2.1.
  provider: {kind: existing, properties: client.properties}
load_generators: {instance_type: c5n.4xlarge, heap: 16GiB}   # not given: one host; make the other clouds' to match
candidates:
  # Business-4 and Business-8 have three brokers, and Premium-6x-8 six. The source gives the prices of the smallest plan
  # only. Without a price, cost is left out.
  - name: Business-4 aws
    labels: {plan: Business-4, cloud: aws}
    price: {amount: 660, per: month, source: Aiven, date: "2019"}
    provider:
      bootstrap: b4-aws.example.com:12693
      load_provider: &aws   # each service is loaded from its own cloud and region, which the source does not name
        kind: aws
        region: us-east-1
        # ssh_from: 203.0.113.7/32   # needed to run: your public address
  - name: Business-4 gcp
    labels: {plan: Business-4, cloud: gcp}
    price: {amount: 500, per: month, source: Aiven, date: "2019"}
    provider:
      bootstrap: b4-gcp.example.com:12693
      load_provider: &gcp {kind: ssh, load: [load-gcp.example.com]}
  - name: Business-4 azure
    labels: {plan: Business-4, cloud: azure}
    price: {amount: 550, per: month, source: Aiven, date: "2019"}
    provider:
      bootstrap: b4-azure.example.com:12693
      load_provider: &azure {kind: ssh, load: [load-azure.example.com]}
  - name: Business-8 aws
    labels: {plan: Business-8, cloud: aws}
    provider: {bootstrap: "b8-aws.example.com:12693", load_provider: *aws}
  - name: Business-8 gcp
    labels: {plan: Business-8, cloud: gcp}
    provider: {bootstrap: "b8-gcp.example.com:12693", load_provider: *gcp}
  - name: Business-8 azure
    labels: {plan: Business-8, cloud: azure}
    provider: {bootstrap: "b8-azure.example.com:12693", load_provider: *azure}
  - name: Premium-6x-8 aws
    labels: {plan: Premium-6x-8, cloud: aws}
    provider: {bootstrap: "p8-aws.example.com:12693", load_provider: *aws}
  - name: Premium-6x-8 gcp
    labels: {plan: Premium-6x-8, cloud: gcp}
    provider: {bootstrap: "p8-gcp.example.com:12693", load_provider: *gcp}
  - name: Premium-6x-8 azure
    labels: {plan: Premium-6x-8, cloud: azure}
    provider: {bootstrap: "p8-azure.example.com:12693", load_provider: *azure}
clusters: 1   # a service is one cluster, however often it is used
workloads:
  - name: write
    duration: 1m   # of each step. Neither this nor the length of the hold is given
    search: {find: clients, hold: 10m}
    topic: {partitions: brokers, replicas: 3}
    # The Java client in place of rdkafka_performance. Its batches are in bytes: 1 MB is where librdkafka's own limit
    # cuts the source's batches of 10,000 records. acks is not given, so it is this client's default: all, idempotent.
    producers: {record_bytes: 512, settings: {compression.type: none, batch.size: 1MB}}
comparisons:
  - {subject: {cloud: aws}, baseline: {cloud: gcp}}
  - {subject: {cloud: aws}, baseline: {cloud: azure}}
  - {subject: {plan: Premium-6x-8}, baseline: {plan: Business-8}}
