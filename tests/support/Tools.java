import java.util.Arrays;

/** Runs several of Kafka's own tools in one JVM. Each argument is a class and its arguments. */
public class Tools {
    public static void main(String[] commands) {
        for (String command : commands) {
            String[] words = command.split("\n");
            new Thread(() -> run(words[0], Arrays.copyOfRange(words, 1, words.length))).start();
        }
    }

    static void run(String tool, String[] arguments) {
        try {
            Class.forName("org.apache.kafka.tools." + tool)
                    .getMethod("main", String[].class)
                    .invoke(null, (Object) arguments);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }
}
