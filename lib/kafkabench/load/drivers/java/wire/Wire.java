package kafkabench;

import org.apache.kafka.clients.ApiVersions;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.ClientUtils;
import org.apache.kafka.clients.NetworkClient;
import org.apache.kafka.clients.RequestCompletionHandler;
import org.apache.kafka.clients.producer.internals.ProducerMetadata;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.internals.ClusterResourceListeners;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.AbstractRequest;
import org.apache.kafka.common.utils.LogContext;
import org.apache.kafka.common.utils.Time;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** Tracks a topic's partition leaders for one worker, through Kafka's network client. */
final class Wire {
    interface Step {
        void take() throws IOException;
    }

    /** The last version of Fetch that names topics, and has no need of their ids. */
    static final short NAMED_TOPICS = 12;

    private static final long BACK_OFF_MS = 50;
    private static final long CONNECT_MS = 60_000;

    final String topic;
    private final Metrics metrics = new Metrics();
    private final ProducerMetadata metadata;
    private final NetworkClient client;
    private final int timeoutMs;
    private Cluster known;
    private Map<Node, List<Integer>> leaders;
    private long pausedUntil;
    private long responses;
    private long throttleMs;

    Wire(AbstractConfig config, String topic) {
        this.topic = topic;
        LogContext log = new LogContext();
        timeoutMs = config.getInt("request.timeout.ms");
        metadata =
                new ProducerMetadata(
                        BACK_OFF_MS,
                        1000,
                        5000,
                        Long.MAX_VALUE / 2,
                        log,
                        new ClusterResourceListeners(),
                        Time.SYSTEM);
        metadata.bootstrap(ClientUtils.parseAndValidateAddresses(config));
        metadata.add(topic, System.currentTimeMillis());
        client =
                ClientUtils.createNetworkClient(
                        config,
                        metrics,
                        "wire",
                        log,
                        new ApiVersions(),
                        Time.SYSTEM,
                        1,
                        metadata,
                        null,
                        null);
    }

    /** Waits until every leader is known and ready. `step` is one wait of some milliseconds. */
    void connect(Predicate<Node> ready, Step step) throws IOException {
        long deadline = System.currentTimeMillis() + CONNECT_MS;
        while (leaders().isEmpty()
                || leaders().keySet().stream().filter(ready).count() < leaders().size()) {
            if (System.currentTimeMillis() > deadline) {
                throw new TimeoutException("could not connect to the leaders of " + topic);
            }
            if (leaders().isEmpty()) {
                metadata.requestUpdate(false);
            }
            step.take();
        }
    }

    /** Returns each leader's partitions. The same object is returned until the metadata changes. */
    Map<Node, List<Integer>> leaders() {
        Cluster cluster = metadata.fetch();
        if (cluster != known) {
            known = cluster;
            leaders = new LinkedHashMap<>();
            for (PartitionInfo info : cluster.availablePartitionsForTopic(topic)) {
                leaders.computeIfAbsent(info.leader(), node -> new ArrayList<>())
                        .add(info.partition());
            }
        }
        return leaders;
    }

    boolean isPaused() {
        return System.currentTimeMillis() < pausedUntil;
    }

    boolean isStale() {
        return metadata.updateRequested();
    }

    boolean ready(Node node) {
        return !isPaused() && client.ready(node, System.currentTimeMillis());
    }

    void send(Node node, AbstractRequest.Builder<?> request, RequestCompletionHandler handler) {
        long now = System.currentTimeMillis();
        client.send(
                client.newClientRequest(node.idString(), request, now, true, timeoutMs, handler),
                now);
    }

    void poll(long waitMs) {
        client.poll(waitMs, System.currentTimeMillis());
        metadata.maybeThrowExceptionForTopic(topic);
    }

    /** Returns false if the connection was lost, so that the request must be sent again. */
    boolean answered(ClientResponse response) {
        if (response.versionMismatch() != null) {
            throw response.versionMismatch();
        }
        if (response.authenticationException() != null) {
            throw response.authenticationException();
        }
        if (!response.hasResponse()) {
            return accepted(Errors.NETWORK_EXCEPTION);
        }
        noteResponse(response.responseBody().throttleTimeMs());
        return true;
    }

    void noteResponse(int throttledMs) {
        responses++;
        throttleMs += throttledMs;
    }

    /** Returns false for a retriable error, and throws any other error. */
    boolean accepted(Errors error) {
        if (error == Errors.NONE) {
            return true;
        }
        if (!(error.exception() instanceof RetriableException)) {
            throw error.exception();
        }
        metadata.requestUpdate(false);
        pausedUntil = System.currentTimeMillis() + BACK_OFF_MS;
        return false;
    }

    double waitedNanos() {
        return Worker.metric(metrics.metrics(), "io-wait-time-ns-total");
    }

    void close(Worker worker) {
        if (responses > 0) {
            worker.figures.put("throttle_ms", throttleMs / (double) responses);
        }
        client.close();
        metrics.close();
    }
}
