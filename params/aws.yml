# yaml-language-server: $schema=study.schema.json
# Graviton against x86 on AWS. This costs money: see how much with `kafkabench plan params/aws.yml`.
name: aws
cluster:
  provider:
    kind: aws
    region: us-east-1
    # ssh_from: 203.0.113.7/32   # needed to run: your public address, the only one that may reach SSH
  brokers: 3
  jdk: openjdk-21
  heap: 6GiB
  volumes: {name: logs, kind: ebs, type: gp3, size: 500GiB, mib_per_s: 250}
load_generators: {count: 1, instance_type: c6in.4xlarge, heap: 8GiB}
candidates:
  matrix: {instance_type: [r6g.xlarge, r5.xlarge]}
clusters: 3
warmup: {duration: 2m}
workloads:
  - name: ingest
    duration: 1m
    # Using up these machines' burst credit would take two hours a cluster, so the search stays below it.
    search: {find: rate, start: 50k, within_baseline: true, precision_pct: 3, hold: 10m, time_limit: 40m}
    topic: {partitions: 48}
    producers: {count: 6, payload: json, record_bytes: 1000, settings: {compression.type: lz4, batch.size: 128KiB}}
    consumers: {count: 4, group: shared, reads: live}
baseline: r5.xlarge
target: {mib_per_s: 80, headroom_pct: 30}
max_cost_usd: 20
