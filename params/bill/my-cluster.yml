# yaml-language-server: $schema=../study.schema.json
# An invented cluster, as an example. Put in your own figures, and run:
#   kafkabench bill params/bill/my-cluster.yml --by topic
target:
  region: eu-west-1
  instance_type: m5.2xlarge
  brokers: 12                           # leave it out, and the bill sizes the cluster
  volume: {type: gp3, size: 16018GiB}   # on each broker
  discount_pct: 25                      # on machines
  average_pct: 45                       # the average rate, in percent of the peak
  retention: 7d                         # the default for the topics below
  consumer_groups: 2
  topics:   # bytes_in_mib_per_s is the peak of the brokers' BytesInPerSec
    - {name: clicks, bytes_in_mib_per_s: 81, retention: 3d, consumer_groups: 4, partitions: 96, keyed_pct: 0}
    - {name: orders, bytes_in_mib_per_s: 18, retention: 30d, partitions: 48}
    - {name: logs, bytes_in_mib_per_s: 45, consumer_groups: 1, partitions: 96, keyed_pct: 0}
    - {name: the rest, bytes_in_mib_per_s: 36, partitions: 1200}
