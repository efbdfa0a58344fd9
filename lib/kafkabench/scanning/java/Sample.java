package kafkabench;

import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.SimpleRecord;
import org.apache.kafka.common.utils.BufferSupplier;
import org.apache.kafka.common.utils.Utils;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Totals over the fetched batches of one topic, and the first of those batches, decoded. */
final class Sample {
    /** One batch, and the bytes that the broker stores for it. */
    static final class Batch {
        final List<SimpleRecord> records = new ArrayList<>();
        int partition;
        long producerId;
        long storedBytes;
        long plainBytes; // without a codec
    }

    /** About the heap that a decoded record takes, apart from its contents. */
    private static final int RECORD_OVERHEAD = 200;

    private static final int MOST_BATCH_HEAP = 16 << 20;

    final List<Batch> kept = new ArrayList<>();
    boolean isTransactional;
    boolean hasOldFormat; // from before Kafka 0.11, which has other sizes and no zstd
    private final long mostHeap;
    private final BufferSupplier buffers = BufferSupplier.create();
    private final Map<String, Long> sums = new HashMap<>();
    private final Map<String, Long> bytesByCodec = new HashMap<>();
    private final Set<Long> producers = new HashSet<>();
    private int partition;
    private long heap;

    Sample(long mostHeap) {
        this.mostHeap = mostHeap;
    }

    void startPartition(int number) {
        partition = number;
    }

    void add(RecordBatch stored) {
        long size = stored.sizeInBytes();
        long offsets = stored.lastOffset() - stored.baseOffset() + 1;
        count("stored_bytes", size);
        if (stored.isControlBatch()) { // a transaction marker has an offset, but is no record
            count("marker_bytes", size);
            count("whole_bytes", size);
            count("whole_offsets", offsets);
            return;
        }
        Batch batch = new Batch();
        batch.partition = partition;
        batch.producerId = stored.producerId();
        batch.storedBytes = size;
        long records = 0;
        long keyedBytes = 0;
        try (var iterator = stored.streamingIterator(buffers)) {
            while (iterator.hasNext()) {
                Record record = iterator.next();
                batch.plainBytes += record.sizeInBytes();
                keyedBytes += record.hasKey() ? record.sizeInBytes() : 0;
                count("value_bytes", Math.max(record.valueSize(), 0));
                records++;
                if (heap < mostHeap && heapOf(batch, records) < MOST_BATCH_HEAP) {
                    batch.records.add(copyOf(record));
                }
            }
        }
        if (records == 0) { // compaction can leave a batch's header
            return;
        }
        if (records == batch.records.size()) {
            kept.add(batch);
            heap += heapOf(batch, records);
        }
        if (records == offsets) { // so compaction has removed nothing from it
            count("whole_bytes", size);
            count("whole_offsets", offsets);
        }
        count("batches", 1);
        count("records", records);
        count("keyed_bytes", size * keyedBytes / batch.plainBytes);
        bytesByCodec.merge(stored.compressionType().name, size, Long::sum);
        producers.add(stored.producerId());
        hasOldFormat |= stored.magic() < RecordBatch.MAGIC_VALUE_V2;
        isTransactional |= stored.isTransactional();
    }

    private static long heapOf(Batch batch, long records) {
        return batch.plainBytes + RECORD_OVERHEAD * records;
    }

    private static SimpleRecord copyOf(Record record) {
        return new SimpleRecord(
                Math.max(record.timestamp(), RecordBatch.NO_TIMESTAMP),
                Utils.toNullableArray(record.key()),
                Utils.toNullableArray(record.value()),
                record.headers());
    }

    private void count(String name, long amount) {
        sums.merge(name, amount, Long::sum);
    }

    Map<String, Object> totals() {
        Map<String, Object> totals = new HashMap<>(sums);
        totals.put("bytes_by_codec", bytesByCodec);
        // Producers that are not idempotent all have the same id, so they cannot be counted.
        boolean areCounted = !producers.contains(RecordBatch.NO_PRODUCER_ID);
        totals.put("producer_ids", areCounted ? producers.size() : 0);
        totals.put("is_transactional", isTransactional);
        totals.put("has_old_format", hasOldFormat);
        return totals;
    }

    /**
     * Returns the batches with each producer's together. A real batch has one producer's records,
     * so it gains nothing from what different producers have in common.
     */
    static List<Batch> byProducer(List<Batch> batches) {
        List<Batch> sorted = new ArrayList<>(batches);
        sorted.sort(
                Comparator.<Batch>comparingInt(batch -> batch.partition)
                        .thenComparingLong(batch -> batch.producerId));
        return sorted;
    }

    /** Returns each kept record as its partition, key, value, and headers' names and values. */
    List<Object> records() {
        List<Object> all = new ArrayList<>();
        for (Batch batch : byProducer(kept)) {
            for (SimpleRecord record : batch.records) {
                byte[] key = Utils.toNullableArray(record.key());
                byte[] value = Utils.toNullableArray(record.value());
                List<Object> parts = new ArrayList<>(Arrays.asList(batch.partition, key, value));
                for (Header header : record.headers()) {
                    parts.add(header.key().getBytes(StandardCharsets.UTF_8));
                    parts.add(header.value());
                }
                all.add(parts);
            }
        }
        return all;
    }
}
