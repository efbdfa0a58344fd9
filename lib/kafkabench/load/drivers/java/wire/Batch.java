package kafkabench;

import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.MemoryRecordsBuilder;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.TimestampType;

import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.function.Supplier;

/** A record batch, encoded and compressed once and then sent many times. */
final class Batch {
    private static final long STALE_MS = 100;

    final int records;
    final long payloadBytes;
    final int size;

    /** Space for a request header, then the partition and the size, then the batch itself. */
    ByteBuffer frame;

    /** The file that the frame is mapped from, if any, and its place there. */
    FileChannel spool;

    int spooledAt;
    int partition;
    private final Compression compression;
    private long stampedMs = System.currentTimeMillis();

    Batch(
            Supplier<byte[]> values,
            Compression compression,
            int batchBytes,
            long mostRecords,
            int headBytes) {
        this.compression = compression;
        MemoryRecordsBuilder builder =
                MemoryRecords.builder(
                        ByteBuffer.allocate(batchBytes), compression, TimestampType.CREATE_TIME, 0);
        long total = 0;
        while (builder.numRecords() < mostRecords) {
            byte[] value = values.get();
            if (!builder.hasRoomFor(stampedMs, null, value, Record.EMPTY_HEADERS)) {
                break;
            }
            builder.append(stampedMs, null, value);
            total += value.length;
        }
        records = builder.numRecords();
        payloadBytes = total;
        ByteBuffer built = builder.build().buffer();
        size = built.remaining();
        int sizeAt = headBytes + Integer.BYTES;
        // A heap buffer would be copied at every send.
        frame = ByteBuffer.allocateDirect(sizeAt + Integer.BYTES + size);
        frame.position(sizeAt).putInt(size).put(built).flip();
    }

    /**
     * Rewrites the batch header, which suffices because record timestamps are relative to it. The
     * batch must not be in flight.
     */
    void address(int to, long nowMs) {
        int batchAt = frame.limit() - size;
        partition = to;
        frame.putInt(batchAt - 2 * Integer.BYTES, partition);
        if (nowMs - stampedMs > STALE_MS) {
            stampedMs = nowMs;
            DefaultRecordBatch.writeHeader(
                    frame.duplicate().position(batchAt),
                    0,
                    records - 1,
                    size,
                    RecordBatch.CURRENT_MAGIC_VALUE,
                    compression.type(),
                    TimestampType.CREATE_TIME,
                    nowMs,
                    nowMs,
                    RecordBatch.NO_PRODUCER_ID,
                    RecordBatch.NO_PRODUCER_EPOCH,
                    RecordBatch.NO_SEQUENCE,
                    false,
                    false,
                    false,
                    RecordBatch.NO_PARTITION_LEADER_EPOCH,
                    records);
        }
    }
}
