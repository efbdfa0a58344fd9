package kafkabench;

import com.fasterxml.jackson.databind.JsonNode;

import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.SimpleRecord;
import org.apache.kafka.common.record.TimestampType;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Rebuilds batches in memory under other codecs and batch sizes, with the classes that Kafka's
 * producer uses, and reports the bytes and the CPU time that each way takes.
 */
final class Screening {
    private static final long WARM_UP_NANOS = 100_000_000;

    /** A batch size is tried if it is at least this many times the present one. */
    private static final double LARGER = 1.5;

    /** Enough for a ratio. Starting a codec takes most of the time for small batches. */
    private static final int MOST_BATCHES = 200;

    private final Set<String> warm = new HashSet<>();
    private final ByteBuffer buffer = ByteBuffer.allocate(1 << 20);

    /** Screens records of a file, each a list of its key, value, and headers' names and values. */
    Object ofFile(JsonNode request) throws IOException {
        Sample sample = new Sample(Long.MAX_VALUE);
        double perBatch = request.get("records_per_batch").asDouble();
        List<SimpleRecord> batch = new ArrayList<>();
        long seen = 0;
        long batches = 0;
        for (JsonNode parts : request.get("records")) {
            List<Header> headers = new ArrayList<>();
            for (int at = 2; at < parts.size(); at += 2) {
                String name = new String(parts.get(at).binaryValue(), StandardCharsets.UTF_8);
                headers.add(new RecordHeader(name, parts.get(at + 1).binaryValue()));
            }
            byte[] key = parts.get(0).binaryValue();
            byte[] value = parts.get(1).binaryValue();
            batch.add(new SimpleRecord(0L, key, value, headers.toArray(Header[]::new)));
            if (++seen >= (batches + 1) * perBatch || seen == request.get("records").size()) {
                build(batch, Compression.NONE).batches().forEach(sample::add);
                batch.clear();
                batches++;
            }
        }
        Map<String, Object> reply = sample.totals();
        reply.put("rebuilt", of(sample, request));
        return reply;
    }

    /** Returns the results for the batches as they are, and then for each larger batch size. */
    List<Object> of(Sample sample, JsonNode request) {
        List<Sample.Batch> batches = new ArrayList<>();
        long plainBytes = 0;
        for (Sample.Batch batch : sample.kept) {
            if (plainBytes < request.get("screened_bytes").asLong()) {
                batches.add(batch);
                plainBytes += batch.plainBytes;
            }
        }
        List<Object> results = new ArrayList<>();
        if (batches.isEmpty() || sample.hasOldFormat) {
            return results;
        }
        results.add(rebuilt(batches, request.get("codecs")));
        for (JsonNode size : request.get("larger_batch_bytes")) {
            // A batch cannot span transactions.
            if (!sample.isTransactional && size.asLong() >= LARGER * plainBytes / batches.size()) {
                List<Sample.Batch> merged = merged(batches, size.asLong());
                if (merged.size() > 1) {
                    results.add(rebuilt(merged, request.get("larger_batch_codecs")));
                }
            }
        }
        return results;
    }

    /** Regroups each partition's records into batches of a size. It drops those left over. */
    private static List<Sample.Batch> merged(List<Sample.Batch> batches, long size) {
        List<Sample.Batch> merged = new ArrayList<>();
        Sample.Batch open = new Sample.Batch();
        for (Sample.Batch batch : Sample.byProducer(batches)) {
            if (batch.partition != open.partition) {
                open = new Sample.Batch();
            }
            open.partition = batch.partition;
            open.records.addAll(batch.records);
            open.storedBytes += batch.storedBytes;
            open.plainBytes += batch.plainBytes;
            // It is full when another batch like this one would take it further from the size.
            if (open.plainBytes + batch.plainBytes / 2 >= size) {
                merged.add(open);
                open = new Sample.Batch();
            }
        }
        return merged;
    }

    private Map<String, Object> rebuilt(List<Sample.Batch> all, JsonNode codecs) {
        List<Sample.Batch> batches = new ArrayList<>();
        int count = Math.min(all.size(), MOST_BATCHES);
        for (long i = 0; i < count; i++) {
            batches.add(all.get((int) (i * all.size() / count)));
        }
        Map<String, Object> byCodec = new LinkedHashMap<>();
        for (JsonNode name : codecs) {
            Compression codec = codecOf(name.asText());
            if (warm.add(name.asText())) { // load its library, and let the JIT compile its code
                for (long from = cpuNanos(); cpuNanos() - from < WARM_UP_NANOS; ) {
                    sizeOf(batches, codec);
                }
            }
            long from = cpuNanos();
            long bytes = sizeOf(batches, codec);
            byCodec.put(name.asText(), List.of(bytes, (cpuNanos() - from) / 1e9));
        }
        var records = batches.stream().flatMap(batch -> batch.records.stream());
        return Map.of(
                "batches", batches.size(),
                "records", batches.stream().mapToLong(batch -> batch.records.size()).sum(),
                "stored_bytes", batches.stream().mapToLong(batch -> batch.storedBytes).sum(),
                "value_bytes", records.mapToLong(Screening::valueSize).sum(),
                "codecs", byCodec);
    }

    private static long valueSize(SimpleRecord record) {
        return record.value() == null ? 0 : record.value().remaining();
    }

    private long sizeOf(List<Sample.Batch> batches, Compression codec) {
        return batches.stream().mapToLong(batch -> build(batch.records, codec).sizeInBytes()).sum();
    }

    /** Builds one batch. It is valid until the next call, which reuses its buffer. */
    private MemoryRecords build(List<SimpleRecord> records, Compression codec) {
        var builder = MemoryRecords.builder(buffer.clear(), codec, TimestampType.CREATE_TIME, 0L);
        records.forEach(builder::append);
        return builder.build();
    }

    /** Returns a codec by its name, such as lz4, or zstd-9 for a level of zstd. */
    private static Compression codecOf(String name) {
        if (name.startsWith("zstd-")) {
            return Compression.zstd().level(Integer.parseInt(name.substring(5))).build();
        }
        return Compression.of(name).build();
    }

    private static long cpuNanos() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }
}
