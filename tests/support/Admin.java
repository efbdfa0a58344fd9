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
                case "topic" -> createWithSettings(admin, words);
                case "evict" -> {
                    admin.fenceProducers(List.of(words[1])).all().get();
                    for (String group : Arrays.copyOfRange(words, 2, words.length)) {
                        var everyone = new RemoveMembersFromConsumerGroupOptions();
                        admin.removeMembersFromConsumerGroup(group, everyone).all().get();
                    }
                }
                case "delete" -> admin.deleteTopics(List.of(words[1])).all().get();
                case "write" -> writeInThePast(settings, words);
                case "commit" ->
                        admin.alterConsumerGroupOffsets(
                                        words[1],
                                        Map.of(
                                                new TopicPartition(words[2], 0),
                                                new OffsetAndMetadata(Long.parseLong(words[3]))))
                                .all()
                                .get();
                case "state" -> answer = state(admin);
                case "grant" -> grant(admin, words);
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

    /** topic NAME PARTITIONS REPLICAS SETTING=VALUE... */
    static void createWithSettings(AdminClient admin, String[] words) throws Exception {
        Map<String, String> configs = new HashMap<>();
        for (String pair : Arrays.copyOfRange(words, 4, words.length)) {
            configs.put(pair.split("=")[0], pair.split("=")[1]);
        }
        var topic = new NewTopic(words[1], Integer.parseInt(words[2]), Short.parseShort(words[3]));
        admin.createTopics(List.of(topic.configs(configs))).all().get();
    }

    /**
     * write TOPIC FROM:TO:RECORDS... Each span gets so many records, evenly from and to so many
     * minutes ago. Their values are 200 bytes of binary data, and they have a key and a header.
     */
    static void writeInThePast(Map<String, Object> settings, String[] words) {
        long now = System.currentTimeMillis();
        Random random = new Random(1);
        // A new topic may refuse the first batch and accept the second, which strands the first.
        Map<String, Object> inOrder = new HashMap<>(settings);
        inOrder.put("max.in.flight.requests.per.connection", 1);
        try (var producer =
                new KafkaProducer<>(inOrder, new StringSerializer(), new ByteArraySerializer())) {
            for (String span : Arrays.copyOfRange(words, 2, words.length)) {
                long[] n = Arrays.stream(span.split(":")).mapToLong(Long::parseLong).toArray();
                for (long i = 0; i < n[2]; i++) {
                    long at = now - 60_000 * n[0] + 60_000 * (n[0] - n[1]) * i / n[2];
                    byte[] value = new byte[200];
                    random.nextBytes(value);
                    String key = "" + (1000 + random.nextInt(9000));
                    var record = new ProducerRecord<>(words[1], null, at, key, value);
                    record.headers().add("trace", new byte[] {0, -1});
                    producer.send(record);
                }
            }
        }
    }

    /** Every topic with its end offsets, and every group with its members and offsets. */
    static String state(AdminClient admin) throws Exception {
        Set<String> all = new TreeSet<>();
        var names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
        Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
        for (var topic : admin.describeTopics(names).allTopicNames().get().values()) {
            for (var info : topic.partitions()) {
                ends.put(new TopicPartition(topic.name(), info.partition()), OffsetSpec.latest());
            }
        }
        admin.listOffsets(ends).all().get().forEach((at, end) -> all.add(at + "=" + end.offset()));
        for (var group : admin.listGroups().all().get()) {
            var offsets = admin.listConsumerGroupOffsets(group.groupId());
            all.add(group + "=" + offsets.partitionsToOffsetAndMetadata().get());
        }
        return all.toString();
    }

    /** grant USER TYPE NAME OPERATION... */
    static void grant(AdminClient admin, String[] words) throws Exception {
        var pattern =
                new ResourcePattern(ResourceType.fromString(words[2]), words[3], PatternType.LITERAL);
        for (String name : Arrays.copyOfRange(words, 4, words.length)) {
            var operation = AclOperation.fromString(name);
            var entry =
                    new AccessControlEntry(
                            "User:" + words[1], "*", operation, AclPermissionType.ALLOW);
            admin.createAcls(List.of(new AclBinding(pattern, entry))).all().get();
        }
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
