# Which codec, and which volume? Three fresh clusters on this machine, in about six minutes and under 4 GB of disk.
name: quickstart
title: Which codec and which volume for Kafka on one machine?
cluster:
  provider: local
  volumes:
    - {name: disk, kind: folder, size: 1GiB}
    - {name: memory, kind: tmpfs, size: 1GiB, optional: true}
  price: {what: broker, amount: 0.10, assumed: true}   # dollars an hour; put your own here
clusters: 3
workloads:
  - name: ingest
    records: 300k
    producers: {record_bytes: 1000, settings: {acks: 1, batch.size: 128KiB, linger.ms: 10}}
    sweep: {compression.type: [none, lz4, zstd]}
  - name: sustained write
    phase: storage
    records: 200k
    producers: {record_bytes: 8000, settings: {acks: 1, batch.size: 512KiB, linger.ms: 10}}
    warmup: none
baseline: {compression.type: none}
