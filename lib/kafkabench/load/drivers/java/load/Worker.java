package kafkabench;

import org.HdrHistogram.SingleWriterRecorder;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One producer or consumer, in a thread of its own. One thread at a time counts; the reporter only
 * reads.
 */
abstract class Worker {
    final Trial trial;
    final String role;
    final int index;
    final SingleWriterRecorder latency = new SingleWriterRecorder(3);
    final AtomicLong records = new AtomicLong();
    final AtomicLong bytes = new AtomicLong();
    final AtomicLong lastNanos = new AtomicLong();

    /** Whatever else the worker has to say at the end. */
    final Map<String, Object> figures = new ConcurrentHashMap<>();

    /** The latency of commits, for a producer that makes transactions. */
    volatile SingleWriterRecorder commits;

    volatile boolean done;

    Worker(Trial trial, String role, int index) {
        this.trial = trial;
        this.role = role;
        this.index = index;
    }

    String name() {
        return role + "-" + (index + 1);
    }

    /** All that need not be measured: connecting, metadata, encoding. */
    abstract void prepare() throws Exception;

    abstract void work() throws Exception;

    /** How long the client has waited for the brokers since it was made, by its own metrics. */
    abstract double waitedNanos();

    /** One of a client's own metrics. One that its version lacks is not a number. */
    static double metric(Map<MetricName, ? extends Metric> metrics, String name) {
        return metrics.values().stream()
                .filter(metric -> metric.metricName().name().equals(name))
                .mapToDouble(metric -> ((Number) metric.metricValue()).doubleValue())
                .findFirst()
                .orElse(Double.NaN);
    }

    /** Called from another thread, to end a wait. */
    void wake() {}

    abstract void close();

    final void count(long moreRecords, long moreBytes, long now) {
        records.lazySet(records.get() + moreRecords);
        bytes.lazySet(bytes.get() + moreBytes);
        lastNanos.lazySet(now);
    }

    final void time(long fromNanos, long now) {
        latency.recordValue(Math.max(now - fromNanos, 0) / 1000);
    }

    /** The first error ends the trial. Errors that stopping itself causes are none. */
    final void fail(Throwable failure) {
        if (!trial.stopping) {
            figures.putIfAbsent("problem", Mailbox.describe(failure));
            trial.stopping = true;
        }
    }

    /** The partitions that this consumer reads: all of them, or its share of its group's. */
    final int[] partitions() {
        int members = trial.flag("shared") ? (int) trial.number("consumer.count") : 1;
        return java.util.stream.IntStream.range(0, (int) trial.number("partitions"))
                .filter(partition -> partition % members == index % members)
                .toArray();
    }
}
