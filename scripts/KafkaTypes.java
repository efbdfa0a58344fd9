import org.apache.kafka.common.config.ConfigDef;

import java.lang.reflect.Field;

/** Prints the kind, name, type, valid values and default of each setting of the Kafka on the class path. */
public class KafkaTypes {
    public static void main(String[] arguments) throws Exception {
        print("producer", "org.apache.kafka.clients.producer.ProducerConfig");
        print("consumer", "org.apache.kafka.clients.consumer.ConsumerConfig");
        print("broker", "kafka.server.KafkaConfig$");
        try {
            print("topic", "org.apache.kafka.storage.internals.log.LogConfig");
        } catch (ClassNotFoundException older) {
            print("topic", "kafka.log.LogConfig$");
        }
    }

    private static void print(String kind, String className) throws Exception {
        Class<?> owner = Class.forName(className);
        for (Field field : owner.getDeclaredFields()) {
            if (ConfigDef.class.isAssignableFrom(field.getType())) {
                field.setAccessible(true);
                for (ConfigDef.ConfigKey key : ((ConfigDef) field.get(null)).configKeys().values()) {
                    String valid = key.validator == null ? "" : key.validator.toString();
                    Object usual = key.hasDefault() ? key.defaultValue : null;
                    boolean plain =
                            usual instanceof Number || usual instanceof Boolean || usual instanceof String;
                    System.out.println(
                            String.join("\t", kind, key.name, key.type.name(), valid, plain ? usual + "" : ""));
                }
            }
        }
    }
}
