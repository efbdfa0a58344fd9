# All six phases once, on this machine. It shows that everything works; its trials are too short to rank anything.
name: smoke
cluster:
  provider: local
  heap: 512MiB
  sysctls: {net.core.somaxconn: 65535}   # recorded, but never changed on your own machine
  volumes:
    - {name: disk, kind: folder, size: 512MiB}
    - {name: memory, kind: tmpfs, size: 512MiB, optional: true}
  price: {what: broker, amount: 0.10, assumed: true}
clusters: 1
warmup: none
workloads:
  - name: ingest
    records: 600k
    producers: {count: 2, settings: {acks: 1, batch.size: 64KiB}}
    warmup: {trials: 1, records: 300k}
  - name: read
    records: 600k
    producers: {settings: {acks: 1, batch.size: 64KiB}}
    consumers: {count: 1}
  - name: sustained write
    phase: storage
    records: 600k
    producers: {record_bytes: 1000, settings: {acks: 1, batch.size: 256KiB}}
