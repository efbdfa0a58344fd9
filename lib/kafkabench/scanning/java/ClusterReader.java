package kafkabench;

import com.fasterxml.jackson.databind.JsonNode;

import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.DescribeClusterOptions;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsSpec;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.GroupType;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.config.ConfigResource;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import java.util.stream.Collectors;

/** The Admin API calls of a scan. All of them only describe or list. */
final class ClusterReader {
    private static final List<String> TOPIC_SETTINGS =
            List.of(
                    "cleanup.policy",
                    "compression.type",
                    "local.retention.bytes",
                    "local.retention.ms",
                    "remote.storage.enable",
                    "retention.bytes",
                    "retention.ms");

    private static final int LOGIN_MS = 20_000;

    private final Admin admin;

    ClusterReader(Map<String, Object> settings) {
        admin = Admin.create(settings);
    }

    Object brokers() throws Exception {
        var options = new DescribeClusterOptions().includeAuthorizedOperations(true);
        var cluster = admin.describeCluster(options.timeoutMs(LOGIN_MS));
        List<Object> brokers = new ArrayList<>();
        for (Node node : cluster.nodes().get()) {
            String address = node.host() + ":" + node.port();
            String rack = node.hasRack() ? node.rack() : "";
            brokers.add(Map.of("id", node.id(), "address", address, "rack", rack));
        }
        Set<AclOperation> allowed = cluster.authorizedOperations().get(); // null before Kafka 2.3
        boolean mayDescribe = allowed == null || allowed.contains(AclOperation.DESCRIBE);
        return Map.of("brokers", brokers, "may_describe", mayDescribe);
    }

    Object brokerSettings(String broker) throws Exception {
        var resource = new ConfigResource(ConfigResource.Type.BROKER, broker);
        Config config = admin.describeConfigs(List.of(resource)).values().get(resource).get();
        return some(config, List.of("replica.selector.class"));
    }

    /** Returns each topic's partitions, each as its leader (or -1) and then its replicas. */
    Object topics() throws Exception {
        var names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
        Map<String, Object> topics = new HashMap<>();
        for (var entry : admin.describeTopics(names).topicNameValues().entrySet()) {
            topics.put(
                    entry.getKey(),
                    outcome(
                            entry.getValue(),
                            topic -> {
                                List<Object> partitions = new ArrayList<>();
                                for (var info : topic.partitions()) {
                                    List<Integer> ids = new ArrayList<>();
                                    ids.add(info.leader() == null ? -1 : info.leader().id());
                                    info.replicas().forEach(replica -> ids.add(replica.id()));
                                    partitions.add(ids);
                                }
                                return partitions;
                            }));
        }
        return topics;
    }

    /** Returns the present leader of each partition of a topic. */
    Map<Integer, Node> leaders(String topic) throws Exception {
        Map<Integer, Node> leaders = new HashMap<>();
        var described = admin.describeTopics(List.of(topic)).topicNameValues().get(topic).get();
        described.partitions().forEach(info -> leaders.put(info.partition(), info.leader()));
        return leaders;
    }

    Object topicSettings(JsonNode names) throws InterruptedException {
        List<ConfigResource> resources = new ArrayList<>();
        for (JsonNode name : names) {
            resources.add(new ConfigResource(ConfigResource.Type.TOPIC, name.asText()));
        }
        Map<String, Object> settings = new HashMap<>();
        for (var entry : admin.describeConfigs(resources).values().entrySet()) {
            Object found = outcome(entry.getValue(), config -> some(config, TOPIC_SETTINGS));
            settings.put(entry.getKey().name(), found);
        }
        return settings;
    }

    /** Returns one broker's log directories: the space of each, and the size of each replica. */
    Object logDirs(int broker) throws Exception {
        List<Object> folders = new ArrayList<>();
        var described = admin.describeLogDirs(List.of(broker)).descriptions().get(broker).get();
        for (var folder : described.values()) {
            List<Object> replicas = new ArrayList<>();
            folder.replicaInfos()
                    .forEach(
                            (at, info) -> {
                                if (!info.isFuture()) {
                                    replicas.add(List.of(at.topic(), at.partition(), info.size()));
                                }
                            });
            folders.add(
                    Map.of(
                            "total", folder.totalBytes().orElse(0),
                            "usable", folder.usableBytes().orElse(0),
                            "replicas", replicas));
        }
        return folders;
    }

    /**
     * Looks up some partitions of each topic `at` a timestamp, or at -1 (the latest offset), -2
     * (the earliest) or -4 (the earliest on disk). Returns an offset and a timestamp for each.
     */
    Object offsets(JsonNode topics) throws InterruptedException {
        Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
        for (var topic : topics.properties()) {
            OffsetSpec spec = specOf(topic.getValue().get("at").asLong());
            for (JsonNode partition : topic.getValue().get("partitions")) {
                wanted.put(new TopicPartition(topic.getKey(), partition.asInt()), spec);
            }
        }
        var result = admin.listOffsets(wanted);
        Map<String, Object> found = new HashMap<>();
        for (var topic : topics.properties()) {
            List<Object> offsets = new ArrayList<>();
            try {
                for (JsonNode partition : topic.getValue().get("partitions")) {
                    var at = new TopicPartition(topic.getKey(), partition.asInt());
                    var info = result.partitionResult(at).get();
                    offsets.add(List.of(info.offset(), info.timestamp()));
                }
                found.put(topic.getKey(), Map.of("value", offsets));
            } catch (ExecutionException failure) {
                found.put(topic.getKey(), ScanHelper.failure(failure));
            }
        }
        return found;
    }

    private static OffsetSpec specOf(long at) {
        if (at >= 0) {
            return OffsetSpec.forTimestamp(at);
        }
        if (at == -1) {
            return OffsetSpec.latest();
        }
        return at == -2 ? OffsetSpec.earliest() : OffsetSpec.earliestLocal();
    }

    /** Returns each consumer group's committed offsets, and the topics of its present members. */
    Object groups() throws Exception {
        Map<String, ListConsumerGroupOffsetsSpec> specs = new HashMap<>();
        for (GroupListing group : admin.listGroups().all().get()) {
            boolean consumes = List.of("", "consumer", "streams").contains(group.protocol());
            if (consumes && group.type().orElse(null) != GroupType.SHARE) {
                specs.put(group.groupId(), new ListConsumerGroupOffsetsSpec());
            }
        }
        Map<String, Object> groups = new HashMap<>();
        // Asking about any group would make a cluster that has none create __consumer_offsets.
        if (specs.isEmpty()) {
            return groups;
        }
        var described = admin.describeConsumerGroups(specs.keySet()).describedGroups();
        var committed = admin.listConsumerGroupOffsets(specs);
        for (String group : specs.keySet()) {
            Object assigned =
                    outcome(
                            described.get(group),
                            about ->
                                    about.members().stream()
                                            .flatMap(m -> m.assignment().topicPartitions().stream())
                                            .map(TopicPartition::topic)
                                            .collect(Collectors.toCollection(HashSet::new)));
            Object offsets =
                    outcome(
                            committed.partitionsToOffsetAndMetadata(group),
                            all ->
                                    all.entrySet().stream()
                                            .filter(each -> each.getValue() != null)
                                            .map(
                                                    each ->
                                                            List.of(
                                                                    each.getKey().topic(),
                                                                    each.getKey().partition(),
                                                                    each.getValue().offset()))
                                            .collect(Collectors.toList()));
            groups.put(group, Map.of("assigned", assigned, "committed", offsets));
        }
        return groups;
    }

    /** Returns those of the named settings that the broker lists. One with no value is empty. */
    private static Map<String, String> some(Config config, List<String> names) {
        Map<String, String> found = new HashMap<>();
        for (String name : names) {
            if (config.get(name) != null) {
                String value = config.get(name).value();
                found.put(name, value == null ? "" : value);
            }
        }
        return found;
    }

    private static <T> Object outcome(KafkaFuture<T> future, Function<T, Object> convert)
            throws InterruptedException {
        try {
            return Map.of("value", convert.apply(future.get()));
        } catch (ExecutionException failure) {
            return ScanHelper.failure(failure);
        }
    }
}
