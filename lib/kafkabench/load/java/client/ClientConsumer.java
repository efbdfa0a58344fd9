package kafkabench;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

final class ClientConsumer extends Worker {
    private static final Map<String, String> METRICS =
            Map.of("incoming-byte-total", "network_bytes", "fetch-throttle-time-avg", "throttle_ms");
    private static final Duration POLL = Duration.ofMillis(100);

    private KafkaConsumer<byte[], byte[]> consumer;
    private Receipts receipts;
    private boolean[] sameClock;
    private long wanted = Long.MAX_VALUE;
    private long duplicates;

    ClientConsumer(Trial trial, int index) {
        super(trial, "consumer", index);
    }

    @Override
    void prepare() throws Exception {
        String topic = trial.text("topic");
        String group = topic + "-" + (trial.flag("shared") ? 0 : index);
        Properties settings = trial.settings(role);
        settings.setProperty("group.id", group);
        consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        // Partitions are dealt out, not negotiated: a rebalance would be measured, and would repeat records.
        List<TopicPartition> own = new ArrayList<>();
        for (int partition : partitions()) {
            own.add(new TopicPartition(topic, partition));
        }
        consumer.assign(own);
        own.forEach(partition -> consumer.seek(partition, 0));
        long stored = consumer.endOffsets(own).values().stream().mapToLong(Long::longValue).sum();
        if (!trial.flag("live")) {
            wanted = stored;
            return;
        }
        int producers = (int) trial.number("producer.count");
        receipts = trial.receipts.computeIfAbsent(group, name -> new Receipts(producers));
        sameClock = new boolean[producers];
        for (int producer : trial.indexes("producer")) {
            sameClock[producer] = true;
        }
        consumer.poll(POLL); // the topic is still empty: this only sets a fetch waiting
    }

    @Override
    void work() {
        while (records.get() < wanted && !trial.stopping) {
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
        }
    }

    private void check(ConsumerRecords<byte[], byte[]> polled, long now) {
        synchronized (receipts) {
            for (ConsumerRecord<byte[], byte[]> record : polled) {
                ByteBuffer stamp = ByteBuffer.wrap(record.value());
                long mark = stamp.getLong();
                int producer = (int) (mark >>> ClientDriver.NUMBER_BITS);
                if (!receipts.add(producer, mark & ((1L << ClientDriver.NUMBER_BITS) - 1))) {
                    duplicates++;
                } else if (sameClock[producer]) {
                    time(stamp.getLong(), now);
                }
            }
        }
    }

    @Override
    void close() {
        if (receipts != null) {
            figures.put("duplicates", duplicates);
        }
        if (consumer != null) {
            ClientDriver.copyMetrics(consumer.metrics(), METRICS, this);
            consumer.close();
        }
    }
}
