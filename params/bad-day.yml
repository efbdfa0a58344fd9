# yaml-language-server: $schema=study.schema.json
# What does losing a broker cost? Three brokers on this machine, on three fresh clusters. About ten minutes.
name: bad-day
title: What does losing a broker cost?
cluster:
  provider: local
  brokers: 3
  heap: 400MiB
  volumes: {name: disk, size: 1GiB}
clusters: 3
warmup: {duration: 5s}
workloads:
  - name: a lost machine   # clients hear nothing, and wait for request.timeout.ms (30 s)
    duration: 65s
    topic: &topic {partitions: 6, replicas: 3, settings: {min.insync.replicas: 2}}
    producers: &producers {rate: 500, record_bytes: 500, settings: {acks: all, linger.ms: 20}}
    consumers: {reads: live}
    events: [{at: 6s, freeze: broker}, {at: 48s, start: broker}]
  - name: a crash          # the machine stays up, and closes the broker's connections
    duration: 45s
    topic: *topic
    producers: *producers
    consumers: {reads: live}
    events: [{at: 6s, kill: broker}, {at: 20s, start: broker}]
  - name: a clean stop
    duration: 12s
    topic: *topic
    producers: *producers
    consumers: {reads: live}
    events: [{at: 6s, stop: broker}]
