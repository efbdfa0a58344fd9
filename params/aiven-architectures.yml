# yaml-language-server: $schema=study.schema.json
# Aiven, "Kafka Benchmarking on AWS Graviton2, Graviton3 and AMD". Its unit is dollars per billion records. Comments mark
# each departure from the source.
name: aiven-architectures
title: Graviton, Intel and AMD for Apache Kafka, after Aiven's study
cluster:
  provider:
    kind: aws
    region: us-east-1   # not given; its prices are this region's
    # ssh_from: 203.0.113.7/32   # needed to run: your public address
  kafka: 3.3.2
  jdk: openjdk-17   # not given
  heap: 6GiB        # not given
  brokers: 3
  volumes: {name: logs, kind: ebs, count: 3, size: 500GiB, mib_per_s: 250}   # striped; size and type are not given
# The number of client machines is not given. A consumer may hold a fetch from each broker, hence the heap.
load_generators: {count: 4, instance_type: m6a.2xlarge, heap: 16GiB}
candidates:
  matrix:
    instance_type: [m5.2xlarge, m6i.2xlarge, m6a.2xlarge, m5a.2xlarge, m6g.2xlarge, m7g.2xlarge]
clusters: 3   # the source's three repeats, here each on a fresh cluster
warmup: {duration: 5m}
planning: {mib_per_s: 400}
workloads:
  - name: produce and consume
    duration: 20m
    topic:
      partitions: 2000
      replicas: 3   # not given
      # 2,000 partitions of 10 GB would overflow the volumes, so kafkabench lowers retention.bytes and records it.
      settings: {retention.bytes: 10GB, retention.ms: 600000}
    producers: {count: 8, record_bytes: 500}   # no settings or version are given: 4.1.1's defaults, so acks=all
    consumers: {count: 8, group: shared, reads: live}   # the grouping is not given
    # p95 is in the percentile charts and in each trial's histogram, not in the tables.
    # Broker metrics are sampled each second, not each five. A cluster that falls over gives a failed trial.
baseline: m5.2xlarge
