package kafkabench;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.record.TimestampType;

import java.util.ArrayDeque;
import java.util.List;

/**
 * Records one live consumer's end-to-end latency. A consumer can receive a record before its
 * producer has the acknowledgement, so a record whose send time is not known yet waits here.
 */
final class EndToEnd {
    /** After this long, a record is taken to be another host's, or a retry's second copy. */
    private static final long PATIENCE_NANOS = 1_000_000_000;

    /** Records of one partition that arrived together, without their keys and values. */
    private static final class Arrival {
        int partition;
        boolean createTime;
        long nanos;
        long[] offsets;
        long[] timestamps;
        int count;
        int timed;
    }

    private final Worker consumer;
    private final SendTimes sendTimes;
    private final ArrayDeque<Arrival> waiting = new ArrayDeque<>();

    EndToEnd(Worker consumer, SendTimes sendTimes) {
        this.consumer = consumer;
        this.sendTimes = sendTimes;
    }

    /** Takes the records that one poll gave for one partition. */
    void arrived(List<ConsumerRecord<byte[], byte[]>> records, long now) {
        Arrival early = null;
        int left = records.size();
        for (ConsumerRecord<byte[], byte[]> record : records) {
            boolean createTime = record.timestampType() == TimestampType.CREATE_TIME;
            long from =
                    sendTimes.get(
                            record.partition(), record.offset(), record.timestamp(), createTime);
            if (from != SendTimes.UNKNOWN) {
                consumer.time(from, now);
            } else {
                if (early == null) {
                    early = new Arrival();
                    early.partition = record.partition();
                    early.createTime = createTime;
                    early.nanos = now;
                    early.offsets = new long[left];
                    early.timestamps = new long[left];
                    waiting.add(early);
                }
                early.offsets[early.count] = record.offset();
                early.timestamps[early.count++] = record.timestamp();
            }
            left--;
        }
    }

    /** Times the waiting records whose acknowledgements have come. The last call waits for none. */
    void settle(long now, boolean isLast) {
        for (Arrival first; (first = waiting.peek()) != null; waiting.remove()) {
            boolean overdue = isLast || now - first.nanos > PATIENCE_NANOS;
            for (; first.timed < first.count; first.timed++) {
                long offset = first.offsets[first.timed];
                long timestamp = first.timestamps[first.timed];
                long from = sendTimes.get(first.partition, offset, timestamp, first.createTime);
                if (from != SendTimes.UNKNOWN) {
                    consumer.time(from, first.nanos);
                } else if (!overdue) {
                    return;
                } else if (sendTimes.allLocal) {
                    consumer.time(SendTimes.nanos(timestamp), first.nanos);
                }
            }
        }
    }
}
