package kafkabench;

import java.io.File;
import java.io.FileWriter;
import java.io.IOException;
import java.io.Writer;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.Map;

import javax.management.JMException;
import javax.management.ObjectName;

/**
 * Reads a broker's JMX metrics each second while the file "sampling" exists. As an agent inside the
 * broker, it opens no JMX port. It is built for Java 8, which old brokers may run on.
 */
public final class JmxSampler {
    private static final String TOPICS = "kafka.server:type=BrokerTopicMetrics,name=";

    private JmxSampler() {}

    public static void premain(String arguments) {
        Thread thread = new Thread(JmxSampler::watch, "kafkabench-jmx");
        thread.setDaemon(true);
        thread.start();
    }

    private static void watch() {
        File trigger = new File("sampling");
        try {
            while (true) {
                long asked = trigger.lastModified();
                if (asked == 0) {
                    Thread.sleep(200);
                    continue;
                }
                try (Writer out = new FileWriter("samples")) {
                    sample(trigger, asked, out);
                } catch (IOException failure) {
                    // An error such as a full disk must not end the sampling for good.
                    Thread.sleep(1000);
                }
            }
        } catch (InterruptedException stop) {
            Thread.currentThread().interrupt();
        }
    }

    private static void sample(File trigger, long asked, Writer out)
            throws IOException, InterruptedException {
        long start = System.nanoTime();
        long last = start;
        Map<String, Double> before = counters();
        while (true) {
            Thread.sleep(1000);
            if (trigger.lastModified() != asked) {
                return;
            }
            long now = System.nanoTime();
            Map<String, Double> after = counters();
            Map<String, Double> values = new LinkedHashMap<>();
            for (String name : after.keySet()) {
                values.put(name, (after.get(name) - before.get(name)) * 1e9 / (now - last));
            }
            values.put(
                    "network_idle_pct",
                    100
                            * read(
                                    "kafka.network:type=SocketServer,name=NetworkProcessorAvgIdlePercent",
                                    "Value"));
            values.put(
                    "under_replicated",
                    read(
                            "kafka.server:type=ReplicaManager,name=UnderReplicatedPartitions",
                            "Value"));
            for (Map.Entry<String, Double> value : values.entrySet()) {
                if (!value.getValue().isNaN()) {
                    out.write(
                            (now - start) / 1e9
                                    + ","
                                    + value.getKey()
                                    + ","
                                    + value.getValue()
                                    + "\n");
                }
            }
            out.flush();
            before = after;
            last = now;
        }
    }

    /** Running totals, each scaled so that its rate has the unit in its name. */
    private static Map<String, Double> counters() {
        Map<String, Double> totals = new LinkedHashMap<>();
        totals.put("messages_in_per_s", read(TOPICS + "MessagesInPerSec", "Count"));
        totals.put("bytes_in_mib_per_s", read(TOPICS + "BytesInPerSec", "Count") / (1 << 20));
        totals.put("bytes_out_mib_per_s", read(TOPICS + "BytesOutPerSec", "Count") / (1 << 20));
        double requests = 0;
        try {
            ObjectName pattern =
                    new ObjectName("kafka.network:type=RequestMetrics,name=RequestsPerSec,*");
            for (ObjectName name :
                    ManagementFactory.getPlatformMBeanServer().queryNames(pattern, null)) {
                requests += read(name.toString(), "Count");
            }
        } catch (JMException absent) {
            requests = Double.NaN;
        }
        totals.put("requests_per_s", requests);
        String pool = "kafka.server:type=KafkaRequestHandlerPool,name=";
        double own = read(pool + "BrokerRequestHandlerAvgIdlePercent", "Count");
        // Before 4.2, a broker that is also a controller adds that pool's idle time, nearly all of
        // it, to its own.
        double others =
                Double.isNaN(own) && Boolean.getBoolean("kafkabench.combined")
                        ? System.nanoTime()
                        : 0;
        totals.put(
                "handler_idle_pct",
                ((Double.isNaN(own) ? read(pool + "RequestHandlerAvgIdlePercent", "Count") : own)
                                - others)
                        / 1e7);
        double collecting = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            collecting += collector.getCollectionTime();
        }
        totals.put("gc_ms_per_s", collecting);
        return totals;
    }

    private static double read(String name, String attribute) {
        try {
            return ((Number)
                            ManagementFactory.getPlatformMBeanServer()
                                    .getAttribute(new ObjectName(name), attribute))
                    .doubleValue();
        } catch (JMException | RuntimeException absent) {
            return Double.NaN;
        }
    }
}
