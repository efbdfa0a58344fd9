package kafkabench;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.TimeoutException;

/** Tests permissions by writing one record and reading it back, as a trial's clients would. */
final class Rights {
    private Rights() {}

    static void write(Properties settings, String topic) throws Exception {
        try (var producer =
                new KafkaProducer<>(
                        settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            producer.send(new ProducerRecord<>(topic, new byte[1])).get();
        }
    }

    static void read(Properties settings, String topic, String group) throws Exception {
        Properties own = (Properties) settings.clone();
        own.setProperty("group.id", group);
        try (var consumer =
                new KafkaConsumer<>(
                        own, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            TopicPartition partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            if (consumer.poll(Duration.ofSeconds(30)).isEmpty()) {
                throw new TimeoutException("the record did not come back");
            }
            consumer.commitSync();
        }
    }
}
