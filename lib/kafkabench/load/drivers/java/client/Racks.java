package kafkabench;

import org.apache.kafka.common.Metric;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** The rack of one client, and how many of its bytes stayed within that rack. */
final class Racks {
    private final Worker worker;
    private final String own;

    /** For each broker, by its name in the client's metrics. Empty if a rack is not known. */
    private final Map<String, Boolean> inOwnRack = new HashMap<>();

    /** The brokers' racks are dealt out to the clients, unless their settings name one. */
    Racks(Worker worker, Properties settings) {
        this.worker = worker;
        String[] racks = worker.trial.text("racks").split("\n");
        own = settings.getProperty("client.rack", racks[worker.index % racks.length]);
    }

    String own() {
        return own;
    }

    void learn(List<PartitionInfo> partitions) {
        for (PartitionInfo partition : partitions) {
            for (Node broker : partition.replicas()) {
                if (broker.hasRack() && !own.isEmpty()) {
                    inOwnRack.put("node-" + broker.id(), broker.rack().equals(own));
                }
            }
        }
    }

    /** Adds up a counter that the client keeps for each broker. */
    void count(Collection<? extends Metric> metrics, String counter) {
        double all = 0;
        double withinRack = 0;
        for (Metric metric : metrics) {
            Boolean isOwn = inOwnRack.get(metric.metricName().tags().get("node-id"));
            if (isOwn != null && metric.metricName().name().equals(counter)) {
                double bytes = ((Number) metric.metricValue()).doubleValue();
                all += bytes;
                withinRack += isOwn ? bytes : 0;
            }
        }
        worker.figures.putIfAbsent("any_rack_bytes", all);
        worker.figures.putIfAbsent("own_rack_bytes", withinRack);
    }
}
