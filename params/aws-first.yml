# yaml-language-server: $schema=study.schema.json
# Does this account work from end to end? One small broker and one load host, for a few minutes and a few cents.
name: aws-first
cluster:
  provider:
    kind: aws
    region: us-east-1
    # ssh_from: 203.0.113.7/32   # needed to run: your public address, the only one that may reach SSH
  instance_type: m7i-flex.large   # both types are ones that the AWS Free plan allows
  volumes: {name: logs, kind: ebs, size: 10GiB}
load_generators: {instance_type: c7i-flex.large}
clusters: 1
warmup: none
expiry: 20m
workloads:
  - name: write and read
    duration: 30s
    producers: {rate: 1000, record_bytes: 1000}
    consumers: {reads: live}
max_cost_usd: 1
