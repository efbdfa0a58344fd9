package kafkabench;

import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.FetchResponse;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;

/** Fetches, and counts records from their batches' headers without decoding them. */
final class WireConsumer extends Worker {
    /** The partitions with more to read, least recently read first, so that none is starved. */
    private final Map<Integer, Long> positions = new LinkedHashMap<>();

    private final Set<Integer> fetching = new HashSet<>();
    private ConsumerConfig config;
    private Wire wire;
    private long networkBytes;

    WireConsumer(Trial trial, int index) {
        super(trial, "consumer", index);
    }

    @Override
    void prepare() throws Exception {
        Properties settings = trial.settings(role);
        settings.put("key.deserializer", ByteArrayDeserializer.class);
        settings.put("value.deserializer", ByteArrayDeserializer.class);
        config = new ConsumerConfig(settings);
        wire = new Wire(config, trial.text("topic"));
        wire.connect(wire::ready, () -> wire.poll(20));
        for (int partition : partitions()) {
            positions.put(partition, 0L);
        }
    }

    @Override
    void work() {
        while (!positions.isEmpty() && !trial.stopping) {
            wire.leaders()
                    .forEach(
                            (leader, partitions) -> {
                                if (wire.ready(leader)) {
                                    fetch(leader, partitions);
                                }
                            });
            wire.poll(20);
        }
    }

    private void fetch(Node leader, List<Integer> led) {
        Set<Integer> asked = new HashSet<>(led);
        asked.retainAll(positions.keySet());
        asked.removeAll(fetching);
        if (asked.isEmpty()) {
            return;
        }
        Map<TopicPartition, FetchRequest.PartitionData> wanted = new LinkedHashMap<>();
        int most = config.getInt("max.partition.fetch.bytes");
        positions.forEach(
                (partition, offset) -> {
                    if (asked.contains(partition)) {
                        wanted.put(
                                new TopicPartition(wire.topic, partition),
                                new FetchRequest.PartitionData(
                                        Uuid.ZERO_UUID, offset, -1, most, Optional.empty()));
                    }
                });
        fetching.addAll(asked);
        FetchRequest.Builder request =
                FetchRequest.Builder.forConsumer(
                        Wire.NAMED_TOPICS,
                        config.getInt("fetch.max.wait.ms"),
                        config.getInt("fetch.min.bytes"),
                        wanted);
        wire.send(
                leader,
                request.setMaxBytes(config.getInt("fetch.max.bytes")),
                response -> {
                    fetching.removeAll(asked);
                    try {
                        read(response);
                    } catch (RuntimeException failure) { // the network client would only log it
                        fail(failure);
                    }
                });
    }

    private void read(ClientResponse response) {
        if (!wire.answered(response)
                || !wire.accepted(((FetchResponse) response.responseBody()).error())) {
            return;
        }
        for (FetchResponseData.FetchableTopicResponse topic :
                ((FetchResponse) response.responseBody()).data().responses()) {
            for (FetchResponseData.PartitionData data : topic.partitions()) {
                if (wire.accepted(Errors.forCode(data.errorCode()))) {
                    advance(data);
                }
            }
        }
    }

    private void advance(FetchResponseData.PartitionData data) {
        long before = positions.get(data.partitionIndex());
        long position = before;
        for (RecordBatch batch : FetchResponse.recordsOrFail(data).batches()) {
            count(batch.countOrNull(), 0, System.nanoTime());
            networkBytes += batch.sizeInBytes();
            position = batch.nextOffset();
        }
        boolean finished = position >= data.highWatermark() && !trial.flag("live");
        if (finished || position > before) {
            positions.remove(data.partitionIndex());
        }
        if (!finished) {
            positions.put(data.partitionIndex(), position);
        }
    }

    @Override
    double waitedNanos() {
        return wire.waitedNanos();
    }

    @Override
    void close() {
        figures.put("network_bytes", networkBytes);
        if (wire != null) {
            wire.close(this);
        }
    }
}
