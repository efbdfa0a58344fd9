# yaml-language-server: $schema=study.schema.json
# An invented cluster with made-up messages. kafkabench scan writes a file like this one for your own cluster.
# It has no workloads, so kafkabench run measures its savings plan: today's settings against the plan's.
name: quickstart
title: How to cut the Kafka bill of an invented cluster
target:
  region: us-east-1
  instance_type: m7g.large
  brokers: 6
  volume: {type: gp3, size: 3000GiB}
  average_pct: 50                        # the average rate, in percent of the peak
  p99_ms: 400                            # from a producer to its consumers
  without: [instance_type, managed]      # changes that the plan is not to make
  topics:                                # bytes_in_mib_per_s is the peak of the brokers' BytesInPerSec
    - name: clicks
      bytes_in_mib_per_s: 10
      compression: none
      retention: 3d
      consumer_groups: 3
      partitions: 48
      producers: 48
      keyed_pct: 0
      records_per_batch: 12
      sample: {files: quickstart/clicks.jsonl, made_up: true}
    - name: orders
      bytes_in_mib_per_s: 1.5
      compression: none
      retention: 30d
      consumer_groups: 2
      partitions: 20
      producers: 1
      records_per_batch: 5
      sample: {files: quickstart/orders.jsonl, key_field: order_id, made_up: true}
    - name: logs
      bytes_in_mib_per_s: 3
      compression: snappy
      retention: 7d
      consumer_groups: 1
      partitions: 48
      producers: 48
      keyed_pct: 0
      records_per_batch: 16
      sample: {files: quickstart/logs.txt, made_up: true}
confirm: {duration: 15s}
warmup: {duration: 15s}
