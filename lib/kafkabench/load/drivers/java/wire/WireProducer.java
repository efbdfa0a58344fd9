package kafkabench;

import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.message.ProduceResponseData;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Utils;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** Sends the same few batches again and again, and counts those that are acknowledged. */
final class WireProducer extends Worker {
    private static final long MOST_WAIT_MS = 20;
    private static final long MOST_IDLE_MS = 250;
    private static final long METADATA_NANOS = 500_000_000;

    private final ArrayDeque<Batch> free = new ArrayDeque<>();
    private final Map<Integer, Integer> turns = new HashMap<>();
    private final BitSet accepted = new BitSet();
    private ProducerConfig config;
    private Compression compression;
    private Wire wire;
    private Links links;
    private FileChannel spool;
    private Schedule schedule;
    private byte[] head;
    private Map<Node, List<Integer>> known;
    private Node[] leaders;
    private int requestBytes;
    private int nextValue;
    private int nextLeader;
    private int nextRequest;
    private int inFlight;
    private long metadataDue;
    private long dispatched;
    private long networkBytes;
    private long batches;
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
        head = Request.head(config, trial.text("topic"));
        requestBytes = config.getInt("max.request.size");
        compression = compression();
        int depth = config.getInt("max.in.flight.requests.per.connection");
        wire = new Wire(config, trial.text("topic"));
        links = new Links(config, wire, this::settle);
        metadataDue = System.nanoTime();
        wire.connect(leader -> links.canSend(leader, System.nanoTime()), () -> poll(5));
        for (List<Integer> partitions : wire.leaders().values()) {
            for (int request = 0; request < depth; request++) {
                for (int size = 0, count = 0;
                        count < partitions.size() && size < requestBytes;
                        count++) {
                    free.add(encode(Long.MAX_VALUE));
                    size += free.getLast().size;
                }
            }
        }
        long encoded = free.stream().mapToLong(batch -> batch.size).sum();
        boolean encrypted = config.getString("security.protocol").toUpperCase().endsWith("SSL");
        if (!encrypted && encoded / free.size() >= Spool.LEAST_BATCH_BYTES) {
            spool = Spool.of(free);
        }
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
        return new Batch(
                () -> values[nextValue++ % values.length],
                compression,
                config.getInt("batch.size"),
                mostRecords,
                head.length);
    }

    @Override
    void work() throws IOException {
        schedule = new Schedule(trial, index);
        boolean going = true;
        while (going && !trial.stopping) {
            going = step();
        }
    }

    /** Sends what it can, or else waits. Returns false once every batch is acknowledged. */
    private boolean step() throws IOException {
        long now = System.nanoTime();
        boolean more = dispatched < schedule.records && !schedule.over(now);
        if (!more && inFlight == 0) {
            return false;
        }
        if (!(more && sendToEach(now))) {
            boolean timed = more && schedule.paced && !free.isEmpty();
            long earlyMs = timed ? (dueAt(free.getFirst()) - now + 999_999) / 1_000_000 : 0;
            poll(earlyMs > 0 ? Math.min(earlyMs, MOST_IDLE_MS) : MOST_WAIT_MS);
        }
        return true;
    }

    private void poll(long waitMs) throws IOException {
        links.poll(waitMs);
        long now = System.nanoTime();
        if (now - metadataDue >= 0 || wire.isStale()) {
            metadataDue = now + METADATA_NANOS;
            wire.poll(0);
        }
        if (known != wire.leaders()) {
            known = wire.leaders();
            leaders = known.keySet().toArray(Node[]::new);
        }
    }

    /** Sends at most one request to each leader, in turn. Returns false if none was sent. */
    private boolean sendToEach(long now) {
        boolean sent = false;
        for (int tried = 0, first = nextLeader; tried < leaders.length; tried++) {
            Node leader = leaders[(first + tried) % leaders.length];
            if (hasDue(now) && links.canSend(leader, now)) {
                inFlight++;
                links.send(leader, request(leader, now));
                nextLeader = (first + tried + 1) % leaders.length;
                sent = true;
            }
        }
        return sent;
    }

    /** A batch is due when its last record is. */
    private long dueAt(Batch batch) {
        return schedule.due(Math.min(dispatched + batch.records, schedule.records) - 1);
    }

    private boolean hasDue(long now) {
        return dispatched < schedule.records
                && !free.isEmpty()
                && !(schedule.paced && dueAt(free.getFirst()) > now);
    }

    /** Takes one batch for each of the leader's partitions in turn, while they are due and fit. */
    private Request request(Node leader, long now) {
        List<Integer> partitions = known.get(leader);
        Request request = new Request(head, nextRequest++, now);
        request.from = schedule.paced ? dueAt(free.getFirst()) : now;
        long nowMs = System.currentTimeMillis();
        int turn = turns.getOrDefault(leader.id(), index);
        int size = 0;
        do {
            long left = schedule.records - dispatched;
            Batch batch = free.removeFirst();
            batch = batch.records > left ? encode(left) : batch;
            batch.address(partitions.get(Math.floorMod(turn++, partitions.size())), nowMs);
            request.batches.add(batch);
            dispatched += batch.records;
            size += batch.size;
        } while (request.batches.size() < partitions.size()
                && hasDue(now)
                && size + free.getFirst().size <= requestBytes);
        turns.put(leader.id(), Math.floorMod(turn, partitions.size()));
        return request;
    }

    /** Counts the acknowledged batches. The others are sent again, and may be stored twice. */
    private void settle(Request request, ProduceResponseData response) {
        long now = System.nanoTime();
        inFlight--;
        accepted.clear();
        if (response != null) {
            time(request.from, now);
            wire.noteResponse(response.throttleTimeMs());
            for (ProduceResponseData.TopicProduceResponse topic : response.responses()) {
                for (var partition : topic.partitionResponses()) {
                    Errors error = Errors.forCode(partition.errorCode());
                    accepted.set(partition.index(), wire.accepted(error));
                }
            }
        }
        for (Batch batch : request.batches) {
            free.add(batch);
            if (accepted.get(batch.partition)) {
                count(batch.records, batch.payloadBytes, now);
                networkBytes += batch.size;
                batches++;
            } else {
                dispatched -= batch.records;
                resent += batch.records;
            }
        }
    }

    @Override
    double waitedNanos() {
        return links.waitedNanos;
    }

    @Override
    void close() {
        figures.put("network_bytes", networkBytes);
        figures.put("batches_bytes", networkBytes);
        figures.put("records_sent", records.get());
        figures.put("mean_batch_bytes", networkBytes / (double) Math.max(batches, 1));
        figures.put("resent", resent);
        if (links != null) {
            links.close();
        }
        if (wire != null) {
            wire.close(this);
        }
        Utils.closeQuietly(spool, "the spool");
    }
}
