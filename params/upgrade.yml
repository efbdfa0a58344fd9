# yaml-language-server: $schema=study.schema.json
# Is the next Kafka more than 15% worse than this one? Six to ten clusters on this machine. Afterwards:
#   kafkabench gate RUN
name: upgrade
title: Is Kafka 4.2 as fast as 4.1?
cluster:
  provider: local
  heap: 512MiB
  volumes: {name: disk, size: 2GiB}
candidates:
  - {name: Kafka 4.1, kafka: 4.1.1}
  - {name: Kafka 4.2, kafka: 4.2.0}
clusters: {until: gate, most: 5, tolerance_pct: 15}   # a finer tolerance takes a quieter machine
warmup: {duration: 15s}
workloads:
  - name: capacity   # judged by throughput: with this driver, the broker's own limit
    driver: wire
    duration: 15s
    producers: {record_bytes: 100, settings: {acks: all}}
  - name: steady     # judged by p99, which takes a fixed rate
    duration: 15s
    producers: {rate: 2000, record_bytes: 1000, settings: {acks: all, linger.ms: 20}}
baseline: Kafka 4.1
