package kafkabench;

import org.HdrHistogram.SingleWriterRecorder;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArraySerializer;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

final class ClientProducer extends Worker {
    private static final Map<String, String> METRICS =
            Map.of(
                    "outgoing-byte-total", "network_bytes",
                    "record-send-total", "records_sent",
                    "batch-size-avg", "mean_batch_bytes",
                    "produce-throttle-time-avg", "throttle_ms");

    private volatile KafkaProducer<byte[], byte[]> producer;
    private volatile Racks racks;
    private final long perTransaction;

    /** The partitions of the open transaction. Each gets a marker, which takes up an offset. */
    private final Set<Integer> touched = ConcurrentHashMap.newKeySet();

    /** The producer's network thread, which is the one that runs callbacks. */
    private volatile Thread sender;

    private long markers;
    private long[] lastAcknowledged;
    private volatile long stallNanos;

    ClientProducer(Trial trial, int index) {
        super(trial, "producer", index);
        perTransaction = (long) trial.number("transaction_records");
    }

    @Override
    void prepare() throws Exception {
        Properties settings = trial.settings(role);
        if (perTransaction > 0) {
            settings.setProperty("transactional.id", trial.text("topic") + "-" + index);
        }
        racks = new Racks(this, settings);
        if (trial.flag("rack_aware")) {
            settings.setProperty("partitioner.rack.aware", "true");
            settings.setProperty("client.rack", racks.own());
        }
        producer =
                new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
        racks.learn(producer.partitionsFor(trial.text("topic")));
        if (trial.flag("stalls")) {
            lastAcknowledged = new long[(int) trial.number("partitions")];
            Arrays.fill(lastAcknowledged, System.nanoTime());
        }
        if (perTransaction > 0) {
            commits = new SingleWriterRecorder(3);
            producer.initTransactions();
        }
    }

    @Override
    void work() throws Exception {
        Schedule schedule = new Schedule(trial, index);
        String topic = trial.text("topic");
        SendTimes sendTimes = trial.sendTimes;
        // Otherwise a record is due now, which is the timestamp that the producer gives it.
        boolean setsTimestamps = schedule.paced || sendTimes != null;
        boolean synchronous = trial.flag("synchronous");
        SplittableRandom random = new SplittableRandom(index);
        byte[][] payloads = trial.payloads;
        int next = (int) (payloads.length * (long) index / (long) trial.number("producer.count"));
        long sent = 0;
        for (long now;
                sent < schedule.records
                        && !trial.stopping
                        && !schedule.over(now = System.nanoTime());
                sent++) {
            // At a fixed rate the clock starts when the record was due, however late a stall lets
            // it go.
            long from = schedule.paced ? schedule.due(sent) : now;
            for (; now < from && !trial.stopping; now = System.nanoTime()) {
                LockSupport.parkNanos(Math.min(from - now, 100_000_000));
            }
            byte[] value = payloads[next];
            byte[] ownKey = trial.ownKeys.isEmpty() ? null : trial.ownKeys.get(next);
            List<Header> headers = trial.ownHeaders.isEmpty() ? null : trial.ownHeaders.get(next);
            next = next + 1 == payloads.length ? 0 : next + 1;
            Long timestamp = setsTimestamps ? Long.valueOf(SendTimes.timestamp(from)) : null;
            byte[] key = trial.keys.count == 0 ? ownKey : trial.keys.next(random);
            int size = value.length;
            long sentNanos = now;
            if (perTransaction > 0 && sent % perTransaction == 0) {
                producer.beginTransaction();
            }
            Future<RecordMetadata> answer =
                    producer.send(
                            new ProducerRecord<>(topic, null, timestamp, key, value, headers),
                            (where, failure) -> {
                                if (failure != null) {
                                    fail(failure);
                                } else {
                                    long acknowledged = System.nanoTime();
                                    if (sender == null) {
                                        sender = Thread.currentThread();
                                    }
                                    time(from, acknowledged);
                                    count(1, size, acknowledged);
                                    note(where.partition(), sentNanos, acknowledged);
                                    if (sendTimes != null) {
                                        sendTimes.put(where.partition(), where.offset(), from);
                                    }
                                }
                            });
            if (synchronous) {
                answer.get();
            }
            if (perTransaction > 0 && (sent + 1) % perTransaction == 0) {
                commit();
            }
        }
        if (!trial.stopping) {
            producer.flush();
            if (perTransaction > 0 && sent % perTransaction > 0) {
                commit();
            }
        }
    }

    /** A partition stalls only while a record waits for it, so an idle partition has no stall. */
    private void note(int partition, long sentNanos, long acknowledged) {
        if (lastAcknowledged != null) {
            long gap = acknowledged - Math.max(lastAcknowledged[partition], sentNanos);
            lastAcknowledged[partition] = acknowledged;
            stallNanos = Math.max(stallNanos, gap);
        }
        if (perTransaction > 0) {
            touched.add(partition);
        }
    }

    /** A commit is timed as an application sees it, including the wait for records in flight. */
    private void commit() {
        long from = System.nanoTime();
        producer.commitTransaction();
        commits.recordValue((System.nanoTime() - from) / 1000);
        markers += touched.size();
        touched.clear();
        figures.put("markers", markers);
    }

    /** Unless it waits for each record, a producer waits only once its buffer is full. */
    @Override
    double waitedNanos() {
        String wait = trial.flag("synchronous") ? "io-wait" : "bufferpool-wait";
        return metric(producer.metrics(), wait + "-time-ns-total");
    }

    @Override
    long cpuNanos() {
        return super.cpuNanos() + (sender == null ? 0 : THREADS.getThreadCpuTime(sender.getId()));
    }

    @Override
    void wake() {
        close();
    }

    @Override
    void close() {
        figures.put("stall_s", stallNanos / 1e9);
        if (producer != null) {
            ClientDriver.copyMetrics(producer.metrics(), METRICS, this);
            // Only the topic's metrics count the bytes of its batches, without their requests.
            double sent = metric(producer.metrics(), "byte-total");
            if (Double.isFinite(sent)) {
                figures.putIfAbsent("batches_bytes", sent);
            }
            racks.count(producer.metrics().values(), "outgoing-byte-total");
            producer.close(Duration.ZERO);
        }
    }
}
