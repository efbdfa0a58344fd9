package kafkabench;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;

final class ClientConsumer extends Worker {
    private static final Map<String, String> METRICS =
            Map.of(
                    "incoming-byte-total",
                    "network_bytes",
                    "fetch-throttle-time-avg",
                    "throttle_ms");
    private static final Duration POLL = Duration.ofMillis(100);

    /** For each broker, by its name in the client's metrics. Empty if brokers have no racks. */
    private final Map<String, Boolean> inOwnRack = new HashMap<>();

    private KafkaConsumer<byte[], byte[]> consumer;
    private Receipts receipts;
    private boolean[] sameClock;

    /** Of a topic that was filled beforehand: the end offset of each partition that is not read. */
    private Map<TopicPartition, Long> ends;

    ClientConsumer(Trial trial, int index) {
        super(trial, "consumer", index);
    }

    @Override
    void prepare() throws Exception {
        String topic = trial.text("topic");
        String group = topic + "-" + (trial.flag("shared") ? 0 : index);
        Properties settings = trial.settings(role);
        settings.setProperty("group.id", group);
        String[] racks = trial.text("racks").split("\n");
        String rack = racks[index % racks.length];
        if (trial.flag("follower_fetch")) {
            settings.setProperty("client.rack", rack);
        }
        consumer =
                new KafkaConsumer<>(
                        settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        // Partitions are dealt out, not negotiated: a rebalance would be measured, and would repeat
        // records.
        List<TopicPartition> own = new ArrayList<>();
        for (int partition : partitions()) {
            own.add(new TopicPartition(topic, partition));
        }
        consumer.assign(own);
        for (PartitionInfo partition : consumer.partitionsFor(topic)) {
            for (Node broker : partition.replicas()) {
                if (broker.hasRack()) {
                    inOwnRack.put("node-" + broker.id(), broker.rack().equals(rack));
                }
            }
        }
        own.forEach(partition -> consumer.seek(partition, 0));
        Map<TopicPartition, Long> stored = consumer.endOffsets(own);
        if (!trial.flag("live")) {
            ends = new HashMap<>(stored);
            return;
        }
        int producers = (int) trial.number("producer.count");
        receipts = trial.receipts.computeIfAbsent(group, name -> new Receipts(producers));
        sameClock = new boolean[producers];
        for (int producer : trial.indexes("producer")) {
            sameClock[producer] = true;
        }
        if (trial.number("pause_s") == 0) {
            consumer.poll(POLL); // the topic is still empty: this only sets a fetch waiting
        }
    }

    /** By offsets, since the markers of transactions are no records. */
    private boolean hasMore() {
        if (ends == null) {
            return true;
        }
        for (var each = ends.entrySet().iterator(); each.hasNext(); each.remove()) {
            Map.Entry<TopicPartition, Long> end = each.next();
            if (consumer.position(end.getKey()) < end.getValue()) {
                return true;
            }
        }
        return false;
    }

    @Override
    void work() {
        Backlog backlog = trial.number("pause_s") > 0 ? new Backlog(this, consumer) : null;
        while (hasMore() && !trial.stopping) {
            ConsumerRecords<byte[], byte[]> polled = consumer.poll(POLL);
            if (!polled.isEmpty()) {
                long now = System.nanoTime();
                long size = 0;
                for (ConsumerRecord<byte[], byte[]> record : polled) {
                    size += record.serializedValueSize();
                }
                if (receipts != null) {
                    check(polled, now);
                }
                count(polled.count(), size, now);
            }
            if (backlog != null && backlog.isOver()) {
                backlog = null;
            }
        }
    }

    private void check(ConsumerRecords<byte[], byte[]> polled, long now) {
        synchronized (receipts) {
            for (ConsumerRecord<byte[], byte[]> record : polled) {
                ByteBuffer stamp = ByteBuffer.wrap(record.value());
                long mark = stamp.getLong();
                int producer = (int) (mark >>> ClientDriver.NUMBER_BITS);
                if (!receipts.add(producer, mark & ((1L << ClientDriver.NUMBER_BITS) - 1))) {
                    duplicates.incrementAndGet();
                } else if (sameClock[producer]) {
                    time(stamp.getLong(), now);
                }
            }
        }
    }

    @Override
    double waitedNanos() {
        return metric(consumer.metrics(), "io-wait-time-ns-total");
    }

    @Override
    void close() {
        if (receipts != null) {
            figures.put("duplicates", duplicates.get());
        }
        if (consumer != null) {
            ClientDriver.copyMetrics(consumer.metrics(), METRICS, this);
            countBytesByRack();
            consumer.close();
        }
    }

    private void countBytesByRack() {
        double fetched = 0;
        double fromOwnRack = 0;
        for (Metric metric : consumer.metrics().values()) {
            Boolean own = inOwnRack.get(metric.metricName().tags().get("node-id"));
            if (own != null && metric.metricName().name().equals("incoming-byte-total")) {
                double received = ((Number) metric.metricValue()).doubleValue();
                fetched += received;
                fromOwnRack += own ? received : 0;
            }
        }
        figures.put("fetched_bytes", fetched);
        figures.put("own_rack_bytes", fromOwnRack);
    }
}
