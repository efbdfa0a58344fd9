package kafkabench;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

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
    private static final long LAST_READS_NANOS = 1_000_000_000;

    private Racks racks;
    private KafkaConsumer<byte[], byte[]> consumer;

    /** The offsets that it has read, if it reads live. */
    private Offsets read;

    /** Null unless it reads live, on a host that has producers too. */
    private EndToEnd endToEnd;

    /** For a prefilled topic: the end offset of each partition that is not fully read yet. */
    private Map<TopicPartition, Long> ends;

    ClientConsumer(Trial trial, int index) {
        super(trial, "consumer", index);
    }

    @Override
    void prepare() throws Exception {
        String topic = trial.text("topic");
        int group = trial.flag("shared") ? 0 : index;
        Properties settings = trial.settings(role);
        settings.setProperty("group.id", topic + "-" + group);
        racks = new Racks(this, settings);
        if (trial.flag("follower_fetch")) {
            settings.setProperty("client.rack", racks.own());
        }
        consumer =
                new KafkaConsumer<>(
                        settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        // Partitions are assigned manually, because a group rebalance would distort the measurement
        // and repeat records.
        List<TopicPartition> own = new ArrayList<>();
        for (int partition : partitions()) {
            own.add(new TopicPartition(topic, partition));
        }
        consumer.assign(own);
        racks.learn(consumer.partitionsFor(topic));
        own.forEach(partition -> consumer.seek(partition, 0));
        Map<TopicPartition, Long> stored = consumer.endOffsets(own);
        if (!trial.flag("live")) {
            ends = new HashMap<>(stored);
            return;
        }
        read = new Offsets(group, (int) trial.number("partitions"));
        trial.offsets.add(read);
        if (trial.sendTimes != null) {
            endToEnd = new EndToEnd(this, trial.sendTimes);
        }
        if (trial.number("pause_s") == 0) {
            consumer.poll(POLL); // the topic is still empty, so this only starts a fetch
        }
    }

    /** Progress is judged by offsets, since transaction markers are not returned as records. */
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
            poll();
            if (backlog != null && backlog.isOver()) {
                backlog = null;
            }
        }
        // The trial stops once as many records were read as were acknowledged. If some were
        // duplicates, as many others are still to come.
        boolean more = read != null && !trial.flag("probing");
        for (long from = System.nanoTime(); more && System.nanoTime() - from < LAST_READS_NANOS; ) {
            more = poll();
        }
        if (endToEnd != null) {
            endToEnd.settle(System.nanoTime(), true);
        }
    }

    /** Counts the records of one poll, and returns whether it had any. */
    private boolean poll() {
        ConsumerRecords<byte[], byte[]> polled = consumer.poll(POLL);
        long now = System.nanoTime();
        long size = 0;
        for (TopicPartition partition : polled.partitions()) {
            List<ConsumerRecord<byte[], byte[]>> records = polled.records(partition);
            for (ConsumerRecord<byte[], byte[]> record : records) {
                size += record.serializedValueSize();
                if (read != null) {
                    read.add(record.partition(), record.offset());
                }
            }
            if (endToEnd != null) {
                endToEnd.arrived(records, now);
            }
        }
        if (endToEnd != null) {
            endToEnd.settle(now, false);
        }
        if (!polled.isEmpty()) {
            count(polled.count(), size, now);
        }
        return !polled.isEmpty();
    }

    @Override
    double waitedNanos() {
        return metric(consumer.metrics(), "io-wait-time-ns-total");
    }

    @Override
    void close() {
        if (consumer != null) {
            ClientDriver.copyMetrics(consumer.metrics(), METRICS, this);
            racks.count(consumer.metrics().values(), "incoming-byte-total");
            consumer.close();
        }
    }
}
