# yaml-language-server: $schema=study.schema.json
# End-to-end latency at a modest fixed rate, with producers and consumers at once. About two minutes on this machine.
name: latency
cluster:
  provider: local
  volumes: {name: disk, size: 1GiB}
clusters: 1
repeats: 2
warmup: {duration: 25s}
workloads:
  - name: steady
    duration: 20s
    producers: {count: 2, rate: 5000, payload: json, record_bytes: 500, settings: {acks: all}}
    consumers: {count: 2, group: shared, reads: live}
    sweep: {linger.ms: [0, 10]}
