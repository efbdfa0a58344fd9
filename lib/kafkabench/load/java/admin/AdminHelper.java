package kafkabench;

import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.LogDirDescription;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;

/**
 * Runs all topic administration in one long-lived JVM. Kafka's scripts would start one per step.
 */
public final class AdminHelper {
    private final Admin admin;
    private final Properties settings;

    private AdminHelper(Properties settings) {
        this.settings = settings;
        admin = Admin.create(settings);
    }

    public static void main(String[] arguments) throws Exception {
        Mailbox.serve(new AdminHelper(Mailbox.read(Path.of(arguments[0])))::answer);
    }

    private Map<String, Object> answer(Properties request) throws Exception {
        String topic = request.getProperty("topic");
        switch (request.getProperty("do")) {
            case "brokers":
                return Map.of("brokers", admin.describeCluster().nodes().get().size());
            case "create":
                create(topic, request);
                return Map.of();
            case "inspect":
                return inspect(topic, Mailbox.section(request, "folder."));
            case "coordinate":
                admin.listConsumerGroupOffsets(topic).partitionsToOffsetAndMetadata().get();
                return Map.of();
            case "size":
                return size(topic);
            case "written":
                return Map.of("bytes", written(topic));
            case "tier":
                return tier(topic);
            case "exists":
                return Map.of("exists", allTopics().contains(topic));
            case "write":
                Rights.write(settings, topic);
                return Map.of();
            case "read":
                Rights.read(settings, topic, request.getProperty("group"));
                return Map.of();
            case "forget":
                admin.deleteConsumerGroups(List.of(request.getProperty("group"))).all().get();
                return Map.of();
            case "controller":
                return Map.of("controller", controller(request.containsKey("kraft")));
            case "balance":
                return balance(request.containsKey("elect"));
            case "delete":
                delete(topic, List.copyOf(Mailbox.section(request, "group.").values()));
                return Map.of();
            default:
                throw new IllegalArgumentException(request.getProperty("do"));
        }
    }

    private void create(String topic, Properties request) throws Exception {
        int partitions = Integer.parseInt(request.getProperty("partitions"));
        Map<TopicPartitionReplica, String> folders = new HashMap<>();
        Mailbox.section(request, "folder.")
                .forEach(
                        (broker, folder) -> {
                            for (int partition = 0; partition < partitions; partition++) {
                                folders.put(
                                        new TopicPartitionReplica(
                                                topic, partition, Integer.parseInt(broker)),
                                        folder);
                            }
                        });
        // A broker refuses to move a replica that does not exist yet, but remembers the log
        // directory and creates the replica there.
        admin.alterReplicaLogDirs(folders).values().values().forEach(AdminHelper::awaitEitherWay);
        NewTopic wanted =
                new NewTopic(topic, partitions, Short.parseShort(request.getProperty("replicas")));
        admin.createTopics(List.of(wanted.configs(Mailbox.section(request, "setting."))))
                .all()
                .get();
    }

    private List<TopicPartitionInfo> partitionsOf(String topic) throws Exception {
        return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions();
    }

    private Map<String, Object> inspect(String topic, Map<String, String> folders)
            throws Exception {
        List<TopicPartitionInfo> partitions = partitionsOf(topic);
        Map<Integer, Long> ends = offsets(topic, partitions, OffsetSpec.latest());
        int behind = 0;
        long acrossRacks = 0;
        for (TopicPartitionInfo info : partitions) {
            behind += info.isr().size() < info.replicas().size() ? 1 : 0;
            acrossRacks += ends.get(info.partition()) * followersInOtherRacks(info);
        }
        long placed = 0;
        for (Map.Entry<String, String> wanted : folders.entrySet()) {
            int broker = Integer.parseInt(wanted.getKey());
            LogDirDescription folder =
                    admin.describeLogDirs(List.of(broker))
                            .allDescriptions()
                            .get()
                            .get(broker)
                            .get(wanted.getValue());
            placed +=
                    folder == null
                            ? 0
                            : folder.replicaInfos().keySet().stream()
                                    .filter(partition -> partition.topic().equals(topic))
                                    .count();
        }
        return Map.of(
                "records", sum(ends),
                "busiest", Collections.max(ends.values()),
                "copied_across_racks", acrossRacks,
                "has_racks", partitions.get(0).replicas().stream().anyMatch(Node::hasRack),
                "under_replicated", behind,
                "placed", placed);
    }

    private static long followersInOtherRacks(TopicPartitionInfo info) {
        Node leader = info.leader() == null ? info.replicas().get(0) : info.leader();
        return info.replicas().stream()
                .filter(replica -> !Objects.equals(replica.rack(), leader.rack()))
                .count();
    }

    /** Counts a tiered topic's records by where they are, and its bytes on the brokers' disks. */
    private Map<String, Object> tier(String topic) throws Exception {
        List<TopicPartitionInfo> partitions = partitionsOf(topic);
        Map<Integer, Long> starts = offsets(topic, partitions, OffsetSpec.earliest());
        Map<Integer, Long> localStarts = offsets(topic, partitions, tiered("earliestLocal"));
        long localBytes = sum(logSizes(topic, partitions));
        Map<Integer, Long> lastUploaded = offsets(topic, partitions, tiered("latestTiered"));
        long end = sum(offsets(topic, partitions, OffsetSpec.latest()));
        long uploaded = sum(lastUploaded) + partitions.size(); // the last offset is -1 if none was
        return Map.of(
                "retained", end - sum(starts),
                "only_remote", sum(localStarts) - sum(starts),
                "uploaded", uploaded,
                "not_uploaded", end - uploaded,
                "local_bytes", localBytes);
    }

    /** These were added in Kafka 3.9, and this class must also compile against older clients. */
    private static OffsetSpec tiered(String name) throws ReflectiveOperationException {
        return (OffsetSpec) OffsetSpec.class.getMethod(name).invoke(null);
    }

    private Set<String> allTopics() throws Exception {
        return admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
    }

    /** Returns each partition's size on each broker, or nothing if the brokers deny access. */
    private Map<TopicPartitionReplica, Long> logSizes(
            String topic, List<TopicPartitionInfo> partitions) {
        Set<Integer> brokers = new HashSet<>();
        partitions.forEach(info -> info.replicas().forEach(replica -> brokers.add(replica.id())));
        Map<Integer, Map<String, LogDirDescription>> described =
                admin.describeLogDirs(brokers)
                        .allDescriptions()
                        .toCompletionStage()
                        .toCompletableFuture()
                        .exceptionally(refused -> Map.of())
                        .join();
        Map<TopicPartitionReplica, Long> sizes = new HashMap<>();
        for (int broker : described.keySet()) {
            for (LogDirDescription folder : described.get(broker).values()) {
                for (var replica : folder.replicaInfos().entrySet()) {
                    if (replica.getKey().topic().equals(topic)) {
                        int partition = replica.getKey().partition();
                        sizes.merge(
                                new TopicPartitionReplica(topic, partition, broker),
                                replica.getValue().size(),
                                Math::max);
                    }
                }
            }
        }
        return sizes;
    }

    /** Returns a topic's record count, and its size on all replicas (0 if access is denied). */
    private Map<String, Object> size(String topic) throws Exception {
        List<TopicPartitionInfo> partitions = partitionsOf(topic);
        long bytes = sum(logSizes(topic, partitions));
        long first = sum(offsets(topic, partitions, OffsetSpec.earliest()));
        long last = sum(offsets(topic, partitions, OffsetSpec.latest()));
        return Map.of("bytes", bytes, "records", last - first);
    }

    /**
     * Returns the bytes appended to the leaders' logs, or 0 if unknown. If retention has deleted
     * the start of a partition, the remaining size is scaled up by its offsets.
     */
    private long written(String topic) throws Exception {
        List<TopicPartitionInfo> partitions = partitionsOf(topic);
        Map<Integer, Long> starts = offsets(topic, partitions, OffsetSpec.earliest());
        Map<TopicPartitionReplica, Long> sizes = logSizes(topic, partitions);
        Map<Integer, Long> ends = offsets(topic, partitions, OffsetSpec.latest());
        if (!starts.equals(offsets(topic, partitions, OffsetSpec.earliest()))) {
            return written(topic); // retention deleted a segment meanwhile
        }
        double bytes = 0;
        for (TopicPartitionInfo info : partitions) {
            long end = ends.get(info.partition());
            long kept = end - starts.get(info.partition());
            if (end == 0) {
                continue;
            }
            int leader = info.leader() == null ? -1 : info.leader().id();
            long size =
                    sizes.getOrDefault(
                            new TopicPartitionReplica(topic, info.partition(), leader), 0L);
            if (kept == 0 || size == 0) {
                return 0;
            }
            bytes += (double) size * end / kept;
        }
        return Math.round(bytes);
    }

    private Map<Integer, Long> offsets(
            String topic, List<TopicPartitionInfo> partitions, OffsetSpec which) throws Exception {
        Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
        partitions.forEach(info -> wanted.put(new TopicPartition(topic, info.partition()), which));
        Map<Integer, Long> offsets = new HashMap<>();
        admin.listOffsets(wanted)
                .all()
                .get()
                .forEach((partition, found) -> offsets.put(partition.partition(), found.offset()));
        return offsets;
    }

    private static long sum(Map<?, Long> values) {
        return values.values().stream().mapToLong(Long::longValue).sum();
    }

    /** Finds the active controller. With KRaft, the metadata for clients names a random broker. */
    private int controller(boolean kraft) throws Exception {
        return kraft
                ? admin.describeMetadataQuorum().quorumInfo().get().leaderId()
                : admin.describeCluster().controller().get().id();
    }

    /** Counts the under-replicated partitions, and those not led by their preferred leader. */
    private Map<String, Object> balance(boolean elect) throws Exception {
        Set<String> names = allTopics();
        Set<Integer> used = new HashSet<>();
        int behind = 0;
        int displaced = 0;
        for (TopicDescription topic : admin.describeTopics(names).allTopicNames().get().values()) {
            for (TopicPartitionInfo info : topic.partitions()) {
                Node leader = info.leader();
                behind += info.isr().size() < info.replicas().size() ? 1 : 0;
                displaced += leader == null || leader.id() != info.replicas().get(0).id() ? 1 : 0;
                used.add(leader == null ? -1 : leader.id());
            }
        }
        if (elect && displaced > 0 && behind == 0) {
            admin.electLeaders(ElectionType.PREFERRED, null).partitions().get();
        }
        String leaders = used.stream().map(String::valueOf).collect(Collectors.joining(" "));
        return Map.of("under_replicated", behind, "displaced", displaced, "leaders", leaders);
    }

    private void delete(String topic, List<String> groups) throws Exception {
        admin.deleteConsumerGroups(groups)
                .deletedGroups()
                .values()
                .forEach(AdminHelper::awaitEitherWay);
        try {
            admin.deleteTopics(List.of(topic)).all().get();
        } catch (ExecutionException failure) {
            if (!(failure.getCause() instanceof UnknownTopicOrPartitionException)) {
                throw failure;
            }
        }
    }

    private static void awaitEitherWay(KafkaFuture<Void> future) {
        future.toCompletionStage().toCompletableFuture().exceptionally(failure -> null).join();
    }
}
