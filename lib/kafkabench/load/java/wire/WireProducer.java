package kafkabench;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.message.ProduceRequestData;
import org.apache.kafka.common.message.ProduceResponseData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.requests.ProduceResponse;
import org.apache.kafka.common.serialization.ByteArraySerializer;

final class WireProducer extends Worker {
    private final ArrayDeque<Batch> free = new ArrayDeque<>();
    private final Map<Integer, Integer> turns = new HashMap<>();
    private ProducerConfig config;
    private Compression compression;
    private Wire wire;
    private Schedule schedule;
    private short acks;
    private int requestBytes;
    private int nextValue;
    private int nextLeader;
    private int inFlight;
    private long dispatched;
    private long networkBytes;
    private long resent;

    WireProducer(Trial trial, int index) {
        super(trial, "producer", index);
    }

    @Override
    void prepare() throws Exception {
        Properties settings = trial.settings(role);
        settings.put("key.serializer", ByteArraySerializer.class);
        settings.put("value.serializer", ByteArraySerializer.class);
        settings.put("enable.idempotence", "false");
        config = new ProducerConfig(settings);
        acks = Short.parseShort(config.getString("acks").replace("all", "-1"));
        requestBytes = config.getInt("max.request.size");
        compression = compression();
        int depth = config.getInt("max.in.flight.requests.per.connection");
        wire = new Wire(config, trial.text("topic"), depth);
        wire.connect();
        for (List<Integer> partitions : wire.leaders().values()) {
            for (int request = 0; request < depth; request++) {
                for (int size = 0, count = 0; count < partitions.size() && size < requestBytes; count++) {
                    free.add(encode(Long.MAX_VALUE));
                    size += free.getLast().size;
                }
            }
        }
        long payload = free.stream().mapToLong(batch -> batch.payloadBytes).sum();
        long encoded = free.stream().mapToLong(batch -> batch.size).sum();
        figures.put("batch_bytes", encoded / free.size());
        figures.put("compressed_share", compression == Compression.NONE ? 1 : encoded / (double) Math.max(payload, 1));
    }

    private Compression compression() {
        String codec = config.getString("compression.type");
        switch (codec) {
            case "none":
                return Compression.NONE;
            case "gzip":
                return Compression.gzip().level(config.getInt("compression.gzip.level")).build();
            case "lz4":
                return Compression.lz4().level(config.getInt("compression.lz4.level")).build();
            case "zstd":
                return Compression.zstd().level(config.getInt("compression.zstd.level")).build();
            default:
                return Compression.of(codec).build();
        }
    }

    private Batch encode(long mostRecords) {
        byte[][] values = trial.payloads;
        return new Batch(() -> values[nextValue++ % values.length], compression, config.getInt("batch.size"), mostRecords);
    }

    @Override
    void work() {
        schedule = new Schedule(trial, index);
        Node[] leaders = {};
        Map<Node, List<Integer>> known = null;
        while (!trial.stopping) {
            long now = System.nanoTime();
            boolean more = dispatched < schedule.records && !schedule.over(now);
            if (!more && inFlight == 0) {
                return;
            }
            if (known != wire.leaders()) {
                known = wire.leaders();
                leaders = known.keySet().toArray(Node[]::new);
            }
            for (int tried = 0, first = nextLeader; more && tried < leaders.length; tried++) {
                Node leader = leaders[(first + tried) % leaders.length];
                if (wire.ready(leader) && send(leader, known.get(leader), now)) {
                    nextLeader = (first + tried + 1) % leaders.length;
                }
            }
            long earlyNanos = more && schedule.paced && !free.isEmpty() ? dueAt(free.getFirst()) - now : 0;
            // A send makes the poll return at once, so this wait is only for when nothing could be sent.
            wire.poll(earlyNanos > 0 ? Math.min((earlyNanos + 999_999) / 1_000_000, 20) : 20);
        }
    }

    /** A batch is due when its last record is. */
    private long dueAt(Batch batch) {
        return schedule.due(Math.min(dispatched + batch.records, schedule.records) - 1);
    }

    /** One request: a batch for each of the leader's partitions in turn, as far as batches are due and fit. */
    private boolean send(Node leader, List<Integer> partitions, long now) {
        ProduceRequestData.TopicProduceData data = new ProduceRequestData.TopicProduceData().setName(wire.topic);
        Map<Integer, Batch> batches = new HashMap<>();
        long nowMs = System.currentTimeMillis();
        long from = now;
        int turn = turns.getOrDefault(leader.id(), index);
        for (int size = 0; batches.size() < partitions.size() && dispatched < schedule.records && !free.isEmpty(); turn++) {
            Batch batch = free.getFirst();
            if (schedule.paced && dueAt(batch) > now || size > 0 && size + batch.size > requestBytes) {
                break;
            }
            from = schedule.paced ? Math.min(from, dueAt(batch)) : now;
            free.removeFirst();
            batch = batch.records > schedule.records - dispatched ? encode(schedule.records - dispatched) : batch;
            int partition = partitions.get(Math.floorMod(turn, partitions.size()));
            data.partitionData().add(
                    new ProduceRequestData.PartitionProduceData().setIndex(partition).setRecords(batch.stamped(nowMs)));
            batches.put(partition, batch);
            dispatched += batch.records;
            size += batch.size;
        }
        if (batches.isEmpty()) {
            return false;
        }
        turns.put(leader.id(), turn);
        ProduceRequestData request = new ProduceRequestData().setAcks(acks).setTimeoutMs(config.getInt("request.timeout.ms"));
        request.topicData().add(data);
        long sentAt = from;
        inFlight++;
        wire.send(
                leader,
                new ProduceRequest.Builder(ApiKeys.PRODUCE.oldestVersion(), Wire.NAMED_TOPICS, request),
                response -> {
                    try {
                        settle(response, batches, sentAt);
                    } catch (RuntimeException failure) { // the network client would only log it
                        fail(failure);
                    }
                });
        return true;
    }

    /** Counts what was acknowledged. Whatever was not goes out again, and may then be stored twice. */
    private void settle(ClientResponse response, Map<Integer, Batch> batches, long from) {
        long now = System.nanoTime();
        inFlight--;
        free.addAll(batches.values());
        if (wire.answered(response)) {
            time(from, now);
            for (ProduceResponseData.TopicProduceResponse topic : ((ProduceResponse) response.responseBody()).data().responses()) {
                for (ProduceResponseData.PartitionProduceResponse partition : topic.partitionResponses()) {
                    if (wire.accepted(Errors.forCode(partition.errorCode()))) {
                        Batch batch = batches.remove(partition.index());
                        count(batch.records, batch.payloadBytes, now);
                        networkBytes += batch.size;
                    }
                }
            }
        }
        for (Batch batch : batches.values()) {
            dispatched -= batch.records;
            resent += batch.records;
        }
    }

    @Override
    void close() {
        figures.put("network_bytes", networkBytes);
        figures.put("resent", resent);
        if (wire != null) {
            wire.close(this);
        }
    }
}
