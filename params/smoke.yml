# yaml-language-server: $schema=study.schema.json
# All six phases once, on this machine. It shows that everything works; its trials are too short to rank anything.
name: smoke
cluster:
  provider: local
  heap: 512MiB
  sysctls: {net.core.somaxconn: 65535}   # recorded, but never changed on your own machine
  volumes:
    - {name: disk, kind: folder, size: 1GiB}
    - {name: memory, kind: tmpfs, size: 1GiB, optional: true}
  price: {what: broker, amount: 0.10, assumed: true}
clusters: 1
warmup: none
workloads:
  - name: ingest
    duration: 5s
    producers: {count: 2, settings: {acks: 1}}
    sweep: {batch.size: [16KiB, 128KiB]}
    warmup: {trials: 1}
  - name: read
    driver: stock
    records: 1M
    producers: {settings: {acks: 1, batch.size: 64KiB}}
    consumers: 1
  - name: sustained write
    phase: storage
    driver: wire
    duration: 5s
    producers: {record_bytes: 1000, rate: 100k, settings: {acks: 1, batch.size: 256KiB}}
