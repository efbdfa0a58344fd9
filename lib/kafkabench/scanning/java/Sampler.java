package kafkabench;

import com.fasterxml.jackson.databind.JsonNode;

import org.apache.kafka.clients.ApiVersions;
import org.apache.kafka.clients.ClientUtils;
import org.apache.kafka.clients.DefaultHostResolver;
import org.apache.kafka.clients.ManualMetadataUpdater;
import org.apache.kafka.clients.NetworkClient;
import org.apache.kafka.clients.NetworkClientUtils;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.errors.OffsetOutOfRangeException;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.Records;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.FetchResponse;
import org.apache.kafka.common.utils.LogContext;
import org.apache.kafka.common.utils.Time;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Fetches record batches as the brokers store them. It sends only Fetch requests, so it has no
 * consumer group, and cannot cause a topic to be created.
 */
final class Sampler {
    /** The last version of Fetch that names topics, and has no need of their ids. */
    private static final short NAMED_TOPICS = 12;

    private static final int LEAST_FETCH_BYTES = 1 << 16;
    private static final int MOST_THROTTLED = 20; // times in a row

    private final NetworkClient client;
    private final int timeoutMs;
    private int fetchBytes = 1 << 20; // it shrinks under a quota
    private long nextFetchNanos = System.nanoTime();

    Sampler(Map<String, Object> settings) {
        AdminClientConfig config = new AdminClientConfig(settings);
        timeoutMs = config.getInt(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG);
        client =
                ClientUtils.createNetworkClient(
                        config,
                        config.getString(AdminClientConfig.CLIENT_ID_CONFIG),
                        new Metrics(),
                        "scan",
                        new LogContext(),
                        new ApiVersions(),
                        Time.SYSTEM,
                        1,
                        timeoutMs,
                        new ManualMetadataUpdater(),
                        new DefaultHostResolver());
    }

    /** Reads ranges of one topic, each a partition and two offsets, up to a number of bytes. */
    Object sample(JsonNode request, ClusterReader cluster, Screening screening) throws Exception {
        String topic = request.get("topic").asText();
        Map<Integer, Node> leaders = cluster.leaders(topic);
        Sample sample = new Sample(request.get("kept_bytes").asLong());
        long budget = request.get("bytes").asLong();
        long fetched = 0;
        int throttled = 0;
        int rangesLeft = request.get("ranges").size();
        for (JsonNode range : request.get("ranges")) {
            var partition = new TopicPartition(topic, range.get(0).asInt());
            long position = range.get(1).asLong();
            long limit = fetched + (budget - fetched) / rangesLeft--;
            sample.startPartition(partition.partition());
            List<RecordBatch> batches = new ArrayList<>();
            while (position < range.get(2).asLong() && fetched < limit) {
                int most = (int) Math.min(limit - fetched, fetchBytes);
                Records records;
                try {
                    records = fetch(leaders.get(partition.partition()), partition, position, most);
                } catch (OffsetOutOfRangeException deletedMeanwhile) {
                    break;
                }
                if (records == null) {
                    if (++throttled > MOST_THROTTLED) {
                        throw Errors.THROTTLING_QUOTA_EXCEEDED.exception();
                    }
                    fetchBytes = Math.max(fetchBytes / 2, LEAST_FETCH_BYTES);
                    continue;
                }
                throttled = 0;
                fetched += records.sizeInBytes();
                pace(records.sizeInBytes(), request.get("bytes_per_s").asDouble());
                long before = position;
                for (RecordBatch batch : records.batches()) {
                    batches.add(batch);
                    position = batch.nextOffset();
                }
                if (position == before) {
                    break;
                }
            }
            sinceCompaction(batches).forEach(sample::add);
        }
        Map<String, Object> reply = sample.totals();
        reply.put("fetched_bytes", fetched);
        reply.put("rebuilt", screening.of(sample, request));
        if (request.get("with_records").asBoolean()) {
            reply.put("kept_records", sample.records());
        }
        return reply;
    }

    /**
     * Returns the batches after the last gap that compaction left, if there are any. Only those are
     * as the producers wrote them.
     */
    private static List<RecordBatch> sinceCompaction(List<RecordBatch> batches) {
        int from = 0;
        for (int i = 0; i < batches.size(); i++) {
            RecordBatch batch = batches.get(i);
            Integer count = batch.countOrNull(); // null in the formats from before Kafka 0.11
            if (count != null && count < batch.nextOffset() - batch.baseOffset()) {
                from = i + 1;
            } else if (i > 0 && batch.baseOffset() > batches.get(i - 1).nextOffset()) {
                from = i;
            }
        }
        return from < batches.size() ? batches.subList(from, batches.size()) : batches;
    }

    /** Waits until the bytes that were just received fit within the rate limit. */
    private void pace(int bytes, double bytesPerSecond) throws InterruptedException {
        nextFetchNanos += (long) (1e9 * bytes / bytesPerSecond);
        Thread.sleep(Math.max((nextFetchNanos - System.nanoTime()) / 1_000_000, 0));
    }

    /** Returns batches from an offset on. If a quota holds them back, waits and returns null. */
    private Records fetch(Node leader, TopicPartition partition, long offset, int most)
            throws IOException, InterruptedException {
        nextFetchNanos = Math.max(nextFetchNanos, System.nanoTime());
        if (leader == null || leader.isEmpty()) {
            throw Errors.LEADER_NOT_AVAILABLE.exception();
        }
        if (!NetworkClientUtils.awaitReady(client, leader, Time.SYSTEM, timeoutMs)) {
            throw new IOException("could not connect to broker " + leader.id());
        }
        var wanted =
                new FetchRequest.PartitionData(Uuid.ZERO_UUID, offset, -1, most, Optional.empty());
        var builder =
                FetchRequest.Builder.forConsumer(NAMED_TOPICS, 0, 0, Map.of(partition, wanted))
                        .setMaxBytes(most);
        long now = System.currentTimeMillis();
        var request = client.newClientRequest(leader.idString(), builder, now, true);
        var response =
                (FetchResponse)
                        NetworkClientUtils.sendAndReceive(client, request, Time.SYSTEM)
                                .responseBody();
        response.error().maybeThrow();
        if (response.data().responses().isEmpty()) {
            Thread.sleep(response.throttleTimeMs());
            return null;
        }
        var data = response.data().responses().get(0).partitions().get(0);
        Errors.forCode(data.errorCode()).maybeThrow();
        return FetchResponse.recordsOrFail(data);
    }
}
