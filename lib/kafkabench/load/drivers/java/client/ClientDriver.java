package kafkabench;

import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;

import java.util.Map;

/** The `client` driver: the official producer and consumer, as an application would use them. */
public final class ClientDriver {
    private ClientDriver() {}

    public static void main(String[] arguments) throws Exception {
        Trial.serve(
                (trial, role, index) ->
                        role.equals("producer")
                                ? new ClientProducer(trial, index)
                                : new ClientConsumer(trial, index));
    }

    /** Copies some of a client's own metrics into a worker's figures, under other names. */
    static void copyMetrics(
            Map<MetricName, ? extends Metric> metrics, Map<String, String> names, Worker worker) {
        metrics.forEach(
                (name, metric) -> {
                    if (name.tags().size() == 1 && names.containsKey(name.name())) {
                        double value = ((Number) metric.metricValue()).doubleValue();
                        if (Double.isFinite(value)) {
                            worker.figures.putIfAbsent(names.get(name.name()), value);
                        }
                    }
                });
    }
}
