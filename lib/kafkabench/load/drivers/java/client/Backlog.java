package kafkabench;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.Metric;

import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

/** Pauses one consumer, and measures how it catches up while the producers continue. */
final class Backlog {
    /** The backlog is drained when the lag is at most this many seconds of the producers' rate. */
    private static final double LEFT_S = 0.25;

    private final Worker worker;
    private final KafkaConsumer<?, ?> consumer;
    private final long resumedNanos;
    private final long endNanos;
    private final int partitions;
    private final double mostLeft;
    private List<Metric> lags = List.of();

    /** Returns when the pause is over. */
    Backlog(Worker worker, KafkaConsumer<?, ?> consumer) {
        this.worker = worker;
        this.consumer = consumer;
        Trial trial = worker.trial;
        resumedNanos = trial.startNanos + (long) (1e9 * trial.number("pause_s"));
        endNanos = trial.startNanos + (long) (1e9 * trial.number("duration_s"));
        partitions = worker.partitions().length;
        mostLeft = LEFT_S * trial.number("rate") * partitions / trial.number("partitions");
        while (System.nanoTime() < resumedNanos && !trial.stopping) {
            LockSupport.parkNanos(Math.min(resumedNanos - System.nanoTime(), 100_000_000));
        }
    }

    /** The lag comes from the client's metrics, which need no request but appear after a fetch. */
    private boolean hasDrained() {
        if (lags.size() < partitions) {
            lags =
                    consumer.metrics().values().stream()
                            .filter(metric -> metric.metricName().name().equals("records-lag"))
                            .collect(Collectors.toList());
        }
        double left = lags.stream().mapToDouble(lag -> (Double) lag.metricValue()).sum();
        return lags.size() >= partitions && left <= mostLeft;
    }

    boolean isOver() {
        long now = System.nanoTime();
        if (now < endNanos && !hasDrained()) {
            return false;
        }
        worker.figures.put("drained", now < endNanos ? 1 : 0);
        worker.figures.put("catching_s", (now - resumedNanos) / 1e9);
        worker.figures.put("caught_records", worker.records.get());
        return true;
    }
}
