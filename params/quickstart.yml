# yaml-language-server: $schema=study.schema.json
# Which codec, and which volume? Three fresh clusters on this machine, in about six minutes and under 4 GB of disk.
name: quickstart
title: Which codec and which volume for Kafka on one machine?
cluster:
  provider: local
  volumes:
    - {name: disk, kind: folder, size: 3GiB}
    - {name: memory, kind: tmpfs, size: 2GiB, optional: true}
  price: {what: broker, amount: 0.10, assumed: true}   # dollars an hour; put your own here
clusters: 3
workloads:
  - name: ingest
    duration: 6s
    repeats: 2
    warmup: {duration: 6s}   # for each codec
    producers:
      payload: json
      record_bytes: 500
      record_bytes_max: 2000
      settings: {acks: 1, batch.size: 128KiB, linger.ms: 10}
    sweep: {compression.type: [none, lz4, zstd]}
  - name: sustained write
    phase: storage
    driver: wire   # it takes little CPU, and leaves the rest to the broker
    duration: 8s
    warmup: none
    producers: {record_bytes: 1000, settings: {acks: 1, batch.size: 64KiB}}
baseline: {compression.type: none}
