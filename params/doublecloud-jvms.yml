# yaml-language-server: $schema=study.schema.json
# M. Epikhin (DoubleCloud), "Benchmarking Apache Kafka: Performance-per-price". Its unit is millions of records per cent.
# Comments mark each departure from the source.
name: doublecloud-jvms
title: JDKs, instance types and clouds for Apache Kafka, after DoubleCloud's study
cluster:
  # The source ran mostly in Frankfurt, at prices in euros. This is the region whose prices ship with kafkabench; for
  # another, give prices or let the Price List supply them.
  provider:
    kind: aws
    region: us-east-1
    # ssh_from: 203.0.113.7/32   # needed to run: your public address
  kafka: 3.6.1
  brokers: 1   # with the 1 GiB heap of Kafka's scripts: the source gives none
  volumes: {name: memory, kind: tmpfs, size: 6GiB}
  settings:
    log.segment.bytes: 268435456
    log.retention.bytes: 1073741824
    log.retention.check.interval.ms: 1000
    log.retention.ms: 15000
    log.segment.delete.delay.ms: 1   # the source has 0, at which this version's deletion task spins
# The source's tool used franz-go. The Java client takes more of the shared CPU for each record.
load_generators: {colocated: true, jdk: openjdk-17}
candidates:
  matrix:
    instance_type: [m7g.xlarge, m6a.xlarge, m6i.xlarge, m5.xlarge, m5a.xlarge, m6g.xlarge, m7a.xlarge]   # size not given
    jdk: [openjdk-17, openjdk-11, corretto-11, corretto-17, corretto-21]
  # GCP machines come in by ssh: make them, install the JDK, and put their names and prices here. Each is listed with
  # one JDK, where the source tried all; repeat an entry for each other that you install.
  also:
    - name: n2-standard-4
      provider: {kind: ssh, brokers: [n2.example.com]}
      instance_type: n2-standard-4
      jdk: openjdk-17
      price: {what: broker, amount: 0.20, currency: EUR, discount_pct: 20, assumed: true}   # sustained use
    - name: c3-standard-4
      provider: {kind: ssh, brokers: [c3.example.com]}
      instance_type: c3-standard-4
      jdk: openjdk-17
      price: {what: broker, amount: 0.20, currency: EUR, assumed: true}
    - name: t2a-standard-4
      provider: {kind: ssh, brokers: [t2a.example.com]}
      instance_type: t2a-standard-4
      jdk: openjdk-17
      price: {what: broker, amount: 0.15, currency: EUR, assumed: true}
exchange_rates: {EUR: 1.10}   # assumed
clusters: 3   # the source gives no spread
planning: {mib_per_s: 500}
workloads:
  - name: produce
    duration: 2m   # not given
    topic: {partitions: 1}
    # "8 KB" is read as binary. No settings are given: the batch size, and acks=all, are franz-go's defaults.
    producers: {record_bytes: 8KiB, settings: {batch.size: 1MB}}
    sweep: {synchronous: [true, false]}
comparisons:
  - {subject: {instance_type: m7g.xlarge}, baseline: {instance_type: m6a.xlarge}}
  - {subject: {instance_type: m7g.xlarge}, baseline: {instance_type: m6i.xlarge}}
  - {subject: {jdk: openjdk-17}, baseline: {jdk: openjdk-11}}
  - {subject: {jdk: corretto-21}, baseline: {jdk: corretto-17}}
  - {subject: {provider: ssh}, baseline: {candidate: "m6i.xlarge, openjdk-17"}}
