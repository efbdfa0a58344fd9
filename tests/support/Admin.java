import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;

import java.time.Duration;
import java.util.*;

/**
 * What tests do to a cluster from outside, with ordinary clients. Reads a command from each line of
 * its input.
 */
public class Admin {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", arguments[0]));
        AdminClient admin = AdminClient.create(settings);
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); ) {
            String[] words = in.nextLine().split(" ");
            Object answer = "done";
            switch (words[0]) {
                case "create" ->
                        admin.createTopics(List.of(new NewTopic(words[1], 1, (short) 1)))
                                .all()
                                .get();
                case "topics" ->
                        answer = String.join(" ", new TreeSet<>(admin.listTopics().names().get()));
                case "groups" -> answer = admin.listGroups().all().get().size();
                case "user" ->
                        admin.alterUserScramCredentials(
                                        List.of(
                                                new UserScramCredentialUpsertion(
                                                        words[1],
                                                        new ScramCredentialInfo(
                                                                ScramMechanism.SCRAM_SHA_256, 4096),
                                                        words[2])))
                                .all()
                                .get();
                case "quota" ->
                        admin.alterClientQuotas(
                                        List.of(
                                                new ClientQuotaAlteration(
                                                        new ClientQuotaEntity(
                                                                Map.of(
                                                                        ClientQuotaEntity.CLIENT_ID,
                                                                        words[1])),
                                                        List.of(
                                                                new ClientQuotaAlteration.Op(
                                                                        words.length > 3
                                                                                ? words[3]
                                                                                : "producer_byte_rate",
                                                                        Double.valueOf(
                                                                                words[2]))))))
                                .all()
                                .get();
                case "allow" -> allow(admin, words[1], Arrays.copyOfRange(words, 2, words.length));
                case "setting" -> {
                    var topic = new ConfigResource(ConfigResource.Type.TOPIC, words[1]);
                    var all = admin.describeConfigs(List.of(topic)).all().get();
                    answer = all.get(topic).get(words[2]).value();
                }
                case "balance" -> answer = displaced(admin);
                case "drop" ->
                        admin.deleteRecords(
                                        Map.of(
                                                new TopicPartition(words[1], 0),
                                                RecordsToDelete.beforeOffset(100)))
                                .all()
                                .get();
                case "repeat" -> repeat(settings, words[1]);
                case "move" -> answer = moveLeader(admin, words[1]);
                default -> answer = readBack(settings, words[1]);
            }
            System.out.println(answer);
        }
        System.exit(0);
    }

    /** Gives a user these operations on the topics and groups that kafkabench makes. */
    static void allow(AdminClient admin, String user, String[] operations) throws Exception {
        List<AclBinding> bindings = new ArrayList<>();
        for (ResourceType type : List.of(ResourceType.TOPIC, ResourceType.GROUP)) {
            for (String name : operations) {
                var operation = AclOperation.fromString(name);
                bindings.add(
                        new AclBinding(
                                new ResourcePattern(type, "kafkabench-", PatternType.PREFIXED),
                                new AccessControlEntry(
                                        "User:" + user, "*", operation, AclPermissionType.ALLOW)));
            }
        }
        admin.createAcls(bindings).all().get();
    }

    /** The partitions that lack a replica or their preferred leader, and all partitions. */
    static String displaced(AdminClient admin) throws Exception {
        var names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
        var all =
                admin.describeTopics(names).allTopicNames().get().values().stream()
                        .flatMap(topic -> topic.partitions().stream())
                        .toList();
        var wrong =
                all.stream()
                        .filter(
                                info ->
                                        !info.replicas().get(0).equals(info.leader())
                                                || info.isr().size() < info.replicas().size());
        return wrong.count() + " " + all.size();
    }

    /** Writes the ten oldest records of the first partition once more. */
    static void repeat(Map<String, Object> settings, String topic) {
        var partitions = List.of(new TopicPartition(topic, 0));
        try (var consumer =
                        new KafkaConsumer<>(
                                settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
                var producer =
                        new KafkaProducer<>(
                                settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            for (int left = 10; left > 0; ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    if (left-- > 0) {
                        producer.send(new ProducerRecord<>(topic, record.value()));
                    }
                }
            }
        }
    }

    static List<Node> replicas(AdminClient admin, String topic, boolean leaderOnly)
            throws Exception {
        TopicPartitionInfo info =
                admin.describeTopics(List.of(topic))
                        .allTopicNames()
                        .get()
                        .get(topic)
                        .partitions()
                        .get(0);
        return leaderOnly ? List.of(info.leader()) : info.replicas();
    }

    static boolean moveLeader(AdminClient admin, String topic) throws Exception {
        TopicPartition partition = new TopicPartition(topic, 0);
        List<Node> before = replicas(admin, topic, true);
        List<Integer> order =
                new ArrayList<>(replicas(admin, topic, false).stream().map(Node::id).toList());
        Collections.rotate(order, 1);
        admin.alterPartitionReassignments(
                        Map.of(partition, Optional.of(new NewPartitionReassignment(order))))
                .all()
                .get();
        for (int tries = 0; tries < 100 && replicas(admin, topic, true).equals(before); tries++) {
            admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).partitions().get();
            Thread.sleep(100);
        }
        return !replicas(admin, topic, true).equals(before);
    }

    /**
     * Records, bytes of their values, those that are JSON objects, and the span of their
     * timestamps.
     */
    static String readBack(Map<String, Object> settings, String topic) {
        Map<String, Object> checked = new HashMap<>(settings);
        checked.put("check.crcs", "true");
        try (var consumer =
                new KafkaConsumer<>(
                        checked, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var partitions =
                    consumer.partitionsFor(topic).stream()
                            .map(p -> new TopicPartition(topic, p.partition()))
                            .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            long bytes = 0, objects = 0;
            LongSummaryStatistics times = new LongSummaryStatistics();
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (ConsumerRecord<byte[], byte[]> record :
                        consumer.poll(Duration.ofMillis(100))) {
                    byte[] value = record.value();
                    bytes += value.length;
                    objects += value[0] == '{' && value[value.length - 1] == '}' ? 1 : 0;
                    times.accept(record.timestamp());
                }
            }
            return times.getCount()
                    + " "
                    + bytes
                    + " "
                    + objects
                    + " "
                    + (times.getMax() - times.getMin());
        }
    }
}
