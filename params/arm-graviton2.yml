# yaml-language-server: $schema=study.schema.json
# Arm, "Benchmarking Apache Kafka for Cost-Performance on Amazon Web Services". Its unit is records/s per dollar of one
# broker's hour. Comments mark each departure from the source.
name: arm-graviton2
title: Graviton2 against x86 for Apache Kafka, after Arm's study
cluster:
  provider:
    kind: aws
    region: us-east-1   # not given; its prices are this region's
    ubuntu: "20.04"
    # ssh_from: 203.0.113.7/32   # needed to run: your public address
  kafka: 2.6.0
  jdk: openjdk-11   # the source used 14, which has no packages now and which Kafka 2.6 does not list
  brokers: 3   # each with the 1 GiB heap of Kafka's scripts: the source gives none
  controllers:
    count: 3
    separate: true
    instance_type: m6g.xlarge
    settings: {tickTime: 2000, initLimit: 10, syncLimit: 5, maxClientCnxns: 0}
  # The type is not given; gp2 was the default. Retention keeps a trial within the volume, which the longest would fill.
  volumes: {name: ebs, kind: ebs, type: gp2, size: 512GiB}
  sysctls:
    net.ipv4.ip_local_port_range: 1024 65535
    net.ipv4.tcp_max_syn_backlog: 65535
    net.core.somaxconn: 65535
    net.core.rmem_max: 8388607
    net.core.wmem_max: 8388607
    net.ipv4.tcp_rmem: 4096 8388607 8388607
    net.ipv4.tcp_wmem: 4096 8388607 8388607
    net.ipv4.tcp_autocorking: 0
  settings:
    num.network.threads: 24
    num.io.threads: 32
    socket.send.buffer.bytes: -1
    socket.receive.buffer.bytes: -1
    group.initial.rebalance.delay.ms: 0
    zookeeper.connection.timeout.ms: 60000
# The type is not given. This one has the memory for 32 consumer JVMs and the network to load three brokers.
load_generators: {count: 2, instance_type: r6g.12xlarge, kafka: 2.6.0, jdk: openjdk-11}
candidates:
  - {name: r6g.xlarge, instance_type: r6g.xlarge}
  - {name: r5.xlarge, instance_type: r5.xlarge}
  - {name: r5a.xlarge, instance_type: r5a.xlarge}
  - {name: r6g.2xlarge, instance_type: r6g.2xlarge}
  - {name: r5.2xlarge, instance_type: r5.2xlarge}
  - {name: r5a.2xlarge, instance_type: r5a.2xlarge}
  - {name: r6g.12xlarge, instance_type: r6g.12xlarge}
  - {name: r5.16xlarge, instance_type: r5.16xlarge}
  - {name: r6gd.2xlarge, instance_type: r6gd.2xlarge, volumes: {name: nvme, kind: instance_store}}
  - {name: r5d.2xlarge, instance_type: r5d.2xlarge, volumes: {name: nvme, kind: instance_store}}
clusters: 3   # the source gives no spread; three clusters put an interval on each figure
order: listed
warmup: none
planning: {mib_per_s: 500}
# With a listed order and no warm-up, a figure depends on what its cluster ran before. So every candidate runs the same
# trials in turn, though the source gives fewer figures for its large and its NVMe types. Its scale-up for producers is
# the point of 50M records.
workloads:
  - name: latency   # first, so that the cold trial counts, as the source intends. Their mean here is geometric
    driver: stock   # here and below without --print-metrics, whose output the source does not use
    records: 50M
    repeats: 3
    topic: &topic {partitions: 64, replicas: 3}
    producers: &producer
      record_bytes: 100
      settings: {acks: 1, buffer.memory: 67108864, batch.size: 65536, linger.ms: 3}
  - name: produce
    driver: stock
    topic: *topic
    producers: {<<: *producer, count: 4}
    sweep: {records: [50M, 100M, 400M, 800M, 1200M]}
  - name: consume
    driver: stock
    topic: *topic
    producers: *producer
    consumers: &consumers {count: 64, group: each, timeout: 600s}
    sweep: {records: [5M, 10M, 20M, 40M]}
  - name: scale-up
    driver: stock
    records: 50M
    candidates: [r6g.2xlarge, r5.2xlarge, r6g.12xlarge, r5.16xlarge]
    topic: *topic
    producers: *producer
    consumers: *consumers
comparisons:
  - {subject: r6g.xlarge, baseline: r5.xlarge}
  - {subject: r6g.xlarge, baseline: r5a.xlarge}
  - {subject: r6g.2xlarge, baseline: r5.2xlarge}
  - {subject: r6g.2xlarge, baseline: r5a.2xlarge}
  - {subject: r6g.12xlarge, baseline: r6g.2xlarge}
  - {subject: r5.16xlarge, baseline: r5.2xlarge}
  - {subject: r6gd.2xlarge, baseline: r6g.2xlarge}
  - {subject: r5d.2xlarge, baseline: r5.2xlarge}
