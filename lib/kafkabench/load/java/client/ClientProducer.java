package kafkabench;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

final class ClientProducer extends Worker {
    private static final Map<String, String> METRICS = Map.of(
            "outgoing-byte-total", "network_bytes",
            "compression-rate-avg", "compressed_share",
            "batch-size-avg", "batch_bytes",
            "produce-throttle-time-avg", "throttle_ms");

    private volatile KafkaProducer<byte[], byte[]> producer;

    ClientProducer(Trial trial, int index) {
        super(trial, "producer", index);
    }

    @Override
    void prepare() throws Exception {
        producer = new KafkaProducer<>(trial.settings(role), new ByteArraySerializer(), new ByteArraySerializer());
        producer.partitionsFor(trial.text("topic"));
    }

    @Override
    void work() throws Exception {
        Schedule schedule = new Schedule(trial, index);
        String topic = trial.text("topic");
        boolean stamped = trial.flag("live");
        boolean synchronous = trial.flag("synchronous");
        long keys = (long) trial.number("keys");
        SplittableRandom random = new SplittableRandom(index);
        byte[][] payloads = trial.payloads;
        int next = (int) (payloads.length * (long) index / (long) trial.number("producer.count"));
        long sent = 0;
        for (long now; sent < schedule.records && !trial.stopping && !schedule.over(now = System.nanoTime()); sent++) {
            // At a fixed rate the clock starts when the record was due, however late a stall lets it go.
            long from = schedule.paced ? schedule.due(sent) : now;
            for (; now < from && !trial.stopping; now = System.nanoTime()) {
                LockSupport.parkNanos(Math.min(from - now, 100_000_000));
            }
            byte[] value = payloads[next];
            next = next + 1 == payloads.length ? 0 : next + 1;
            if (stamped) {
                value = ByteBuffer.wrap(value.clone()).putLong((long) index << ClientDriver.NUMBER_BITS | sent).putLong(from).array();
            }
            byte[] key = keys == 0 ? null : ByteBuffer.allocate(Long.BYTES).putLong(random.nextLong(keys)).array();
            int size = value.length;
            Future<RecordMetadata> answer = producer.send(new ProducerRecord<>(topic, key, value), (where, failure) -> {
                if (failure != null) {
                    fail(failure);
                } else {
                    long acknowledged = System.nanoTime();
                    time(from, acknowledged);
                    count(1, size, acknowledged);
                }
            });
            if (synchronous) {
                answer.get();
            }
        }
        if (!trial.stopping) {
            producer.flush();
        }
    }

    @Override
    void wake() {
        close();
    }

    @Override
    void close() {
        if (producer != null) {
            ClientDriver.copyMetrics(producer.metrics(), METRICS, this);
            producer.close(Duration.ZERO);
        }
    }
}
