package kafkabench;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.LogDirDescription;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** Topic work for a whole cluster's life in one JVM: Kafka's own scripts would start one for each step. */
public final class AdminHelper {
    private final Admin admin;

    private AdminHelper(Admin admin) {
        this.admin = admin;
    }

    public static void main(String[] arguments) throws Exception {
        Mailbox.serve(new AdminHelper(Admin.create(Mailbox.read(Path.of(arguments[0]))))::answer);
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
        Mailbox.section(request, "folder.").forEach((broker, folder) -> {
            for (int partition = 0; partition < partitions; partition++) {
                folders.put(new TopicPartitionReplica(topic, partition, Integer.parseInt(broker)), folder);
            }
        });
        // Asked to move a replica that does not exist yet, a broker refuses, but remembers where to create it.
        admin.alterReplicaLogDirs(folders).values().values().forEach(AdminHelper::awaitEitherWay);
        NewTopic wanted = new NewTopic(topic, partitions, Short.parseShort(request.getProperty("replicas")));
        admin.createTopics(List.of(wanted.configs(Mailbox.section(request, "setting.")))).all().get();
    }

    private Map<String, Object> inspect(String topic, Map<String, String> folders) throws Exception {
        Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
        int behind = 0;
        for (TopicPartitionInfo info : admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions()) {
            ends.put(new TopicPartition(topic, info.partition()), OffsetSpec.latest());
            behind += info.isr().size() < info.replicas().size() ? 1 : 0;
        }
        long records = admin.listOffsets(ends).all().get().values().stream().mapToLong(end -> end.offset()).sum();
        long placed = 0;
        for (Map.Entry<String, String> wanted : folders.entrySet()) {
            int broker = Integer.parseInt(wanted.getKey());
            LogDirDescription folder =
                    admin.describeLogDirs(List.of(broker)).allDescriptions().get().get(broker).get(wanted.getValue());
            placed += folder == null ? 0 : folder.replicaInfos().keySet().stream().filter(ends::containsKey).count();
        }
        return Map.of("records", records, "under_replicated", behind, "placed", placed);
    }

    private void delete(String topic, List<String> groups) throws Exception {
        admin.deleteConsumerGroups(groups).deletedGroups().values().forEach(AdminHelper::awaitEitherWay);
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
