# yaml-language-server: $schema=study.schema.json
# Which codec gives the smallest bill for this demand? Three fresh clusters on this machine measure how well each
# compresses, and what it takes in CPU and latency. The brokers of the bill are counted from AWS's published allowances.
name: codecs
title: Which codec makes a month of Kafka cheapest?
target:
  mib_per_s: 50            # at the peak, before compression
  average_pct: 50
  headroom_pct: 25
  consumer_groups: 2
  zones: 3
  retention: 3d
  survive: zone
  instance_type: m7g.large
cluster:
  provider: local
  heap: 512MiB
  volumes: {name: disk, size: 2GiB}
clusters: 3
workloads:
  - name: ingest
    duration: 7s
    warmup: {duration: 5s}   # for each codec
    producers:
      # files: messages.jsonl   # your own, one on each line, in place of the next three keys
      payload: json
      record_bytes: 2000
      record_bytes_max: 6000
      rate: 4000
      settings: {acks: 1, batch.size: 128KiB, linger.ms: 20}
    sweep: {compression.type: [none, lz4, zstd]}   # gzip shrinks these records as zstd does, for more CPU
baseline: {compression.type: none}
