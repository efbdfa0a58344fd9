package kafkabench;

import org.HdrHistogram.SingleWriterRecorder;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One producer or consumer, in its own thread. Only one thread at a time updates its counters, and
 * the reporter only reads them.
 */
abstract class Worker {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    final Trial trial;
    final String role;
    final int index;
    final SingleWriterRecorder latency = new SingleWriterRecorder(3);
    final AtomicLong records = new AtomicLong();
    final AtomicLong bytes = new AtomicLong();
    final AtomicLong lastNanos = new AtomicLong();

    /** Additional metrics that the worker reports at the end. */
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

    /** Does the setup that must not be measured: connecting, fetching metadata and encoding. */
    abstract void prepare() throws Exception;

    abstract void work() throws Exception;

    /** Returns the client's total time spent waiting for brokers, from its own metrics. */
    abstract double waitedNanos();

    /** Returns the CPU time of the client's threads. It is called from the worker's own thread. */
    long cpuNanos() {
        return THREADS.getCurrentThreadCpuTime();
    }

    /** Returns one of a client's metrics, or NaN if this client version lacks it. */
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

    /** Records the first error, which ends the trial. Errors caused by stopping are ignored. */
    final void fail(Throwable failure) {
        if (!trial.stopping) {
            figures.putIfAbsent("problem", Mailbox.describe(failure));
            trial.stopping = true;
        }
    }

    /** Returns the partitions that this consumer reads: all, or its share within its group. */
    final int[] partitions() {
        int members = trial.flag("shared") ? (int) trial.number("consumer.count") : 1;
        return java.util.stream.IntStream.range(0, (int) trial.number("partitions"))
                .filter(partition -> partition % members == index % members)
                .toArray();
    }
}
