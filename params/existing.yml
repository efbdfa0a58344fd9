# yaml-language-server: $schema=study.schema.json
# A cluster that you already have, such as MSK, Aiven or Confluent Cloud. Only topics and groups made here are touched.
name: existing
cluster:
  provider:
    kind: existing
    bootstrap: kafka.example.com:9096
    properties: client.properties   # TLS and SASL settings; write a password as ${env:KAFKA_PASSWORD}
  price:
    - {amount: 660, per: month, assumed: true}
    - {what: ingress, amount: 0.05, per: gb, assumed: true}
load_generators:
  provider: local   # or ssh, or aws in the cluster's own region
clusters: 1
repeats: 3
workloads:
  - name: steady
    duration: 2m
    producers: {count: 2, rate: 5000, payload: json, record_bytes: 1000}
    consumers: {count: 2, group: shared, reads: live}
