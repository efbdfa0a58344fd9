# yaml-language-server: $schema=study.schema.json
# Your own Linux hosts, each with Java 17 or later. Names are as you would give them to ssh.
name: ssh
cluster:
  provider:
    kind: ssh
    brokers: [kafka-1.example.com, kafka-2.example.com, kafka-3.example.com]
    load: [load-1.example.com]
    # jump: me@bastion.example.com
  sysctls: {net.core.somaxconn: 65535}   # needs root or sudo; restored at teardown
  volumes: {name: data, kind: folder, path: /var/tmp, size: 100GiB}
  price: {what: broker, amount: 180, per: month, assumed: true}
clusters: 3
workloads:
  - name: ingest
    duration: 5m
    producers: {count: 4, payload: json, record_bytes: 1000}
    sweep: {acks: [1, all]}
