package kafkabench;

import java.time.Instant;

/**
 * When the record at each offset was due, as this host's producers learn from acknowledgements.
 *
 * <p>Live consumers look the time up here, because anything added to a record would change how well
 * it compresses. Only the latest records of a partition have an exact time. A consumer that is
 * further behind takes the record's timestamp, which is the same time in whole milliseconds.
 */
final class SendTimes {
    /** No producer on this host has had an acknowledgement for the offset. */
    static final long UNKNOWN = Long.MIN_VALUE;

    private static final int EXACT_TIMES = 1 << 19;
    private static final int LEAST_PER_PARTITION = 64;
    private static final long MILLISECOND = 1_000_000;
    private static final long EPOCH_NANOS = epochNanos();

    final Offsets acknowledged;

    /** Whether no other host has producers, so that every timestamp is from this host's clock. */
    final boolean allLocal;

    /** False once an acknowledgement has come without an offset, as all do with acks=0. */
    volatile boolean hasAllOffsets = true;

    /** A ring of times for each partition, which is also the lock of that partition. */
    private final long[][] rings;

    private final long[] ends;

    SendTimes(int partitions, boolean allLocal) {
        this.allLocal = allLocal;
        acknowledged = new Offsets(Offsets.PRODUCERS, partitions);
        int length = Integer.highestOneBit(Math.max(EXACT_TIMES / partitions, LEAST_PER_PARTITION));
        rings = new long[partitions][length];
        ends = new long[partitions];
    }

    private static long epochNanos() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1000 * MILLISECOND + now.getNano() - System.nanoTime();
    }

    /** Returns the timestamp of a record that is due at this System.nanoTime(). */
    static long timestamp(long nanos) {
        return (nanos + EPOCH_NANOS) / MILLISECOND;
    }

    /** Returns the middle of a timestamp's millisecond, on the System.nanoTime() scale. */
    static long nanos(long timestamp) {
        return timestamp * MILLISECOND + MILLISECOND / 2 - EPOCH_NANOS;
    }

    /** Without an offset, the record is taken to follow the last one of its partition. */
    void put(int partition, long offset, long dueNanos) {
        if (offset < 0 && hasAllOffsets) {
            hasAllOffsets = false;
        }
        if (offset < 0 && !allLocal) {
            return;
        }
        long[] ring = rings[partition];
        synchronized (ring) {
            long at = offset < 0 ? ends[partition] : offset;
            ends[partition] = Math.max(ends[partition], at + 1);
            ring[(int) at & (ring.length - 1)] = dueNanos;
            acknowledged.add(partition, at);
        }
    }

    /** A timestamp that the producer set also shows whether the ring holds this record's time. */
    long get(int partition, long offset, long timestamp, boolean setByProducer) {
        long[] ring = rings[partition];
        synchronized (ring) {
            if (!acknowledged.contains(partition, offset)) {
                return UNKNOWN;
            }
            long exact = ring[(int) offset & (ring.length - 1)];
            boolean isItsOwn =
                    setByProducer
                            ? timestamp(exact) == timestamp
                            : ends[partition] - offset <= ring.length;
            return isItsOwn ? exact : nanos(timestamp);
        }
    }
}
