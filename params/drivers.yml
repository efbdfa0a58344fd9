# yaml-language-server: $schema=study.schema.json
# What each driver's load costs in CPU. About five minutes on this machine. Afterwards:
#   kafkabench compare RUN --metric records_per_load_cpu_s
name: drivers
cluster:
  provider: local
  volumes: {name: memory, kind: tmpfs, size: 3GiB}
clusters: 1
repeats: 2
warmup: {duration: 15s}
workloads:
  - name: ingest
    duration: 40s   # long enough that the start of the stock tool's JVM is a small part
    topic: {partitions: 1}
    producers: {record_bytes: 100, settings: {acks: 1, batch.size: 64KiB}}
    sweep: {driver: [stock, client, wire]}
baseline: {driver: stock}
