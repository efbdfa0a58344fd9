package kafkabench;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;

/**
 * Answers NAME.request files with NAME.reply files. Files outlast a dropped connection and a
 * restarted kernel.
 */
final class Mailbox {
    interface Handler {
        Map<String, Object> answer(Properties request) throws Exception;
    }

    private static final long MOST_PAUSE_MS = 60;

    private Mailbox() {}

    static void serve(Handler handler) throws IOException, InterruptedException {
        long answeredAt = System.nanoTime();
        while (true) {
            try (DirectoryStream<Path> requests =
                    Files.newDirectoryStream(Path.of("."), "*.request")) {
                for (Path file : requests) {
                    Properties request = read(file);
                    Files.delete(file);
                    write(file.toString().replace(".request", ".reply"), answer(handler, request));
                    answeredAt = System.nanoTime();
                }
            }
            // Requests come in bursts. Polling often between them would take CPU from a trial.
            long idleMs = (System.nanoTime() - answeredAt) / 1_000_000;
            Thread.sleep(Math.min(2 + idleMs / 20, MOST_PAUSE_MS));
        }
    }

    private static Map<String, Object> answer(Handler handler, Properties request) {
        try {
            return handler.answer(request);
        } catch (Exception failure) {
            return Map.of(
                    "error", describe(failure), "kind", cause(failure).getClass().getSimpleName());
        }
    }

    private static Throwable cause(Throwable failure) {
        return failure.getCause() == null ? failure : cause(failure.getCause());
    }

    static String describe(Throwable failure) {
        return cause(failure).getClass().getSimpleName() + ": " + cause(failure).getMessage();
    }

    static Properties read(Path file) throws IOException {
        Properties properties = new Properties();
        try (InputStream in = Files.newInputStream(file)) {
            properties.load(in);
        }
        return properties;
    }

    /** Returns the entries whose keys start with a prefix, with the prefix removed. */
    static Map<String, String> section(Properties all, String prefix) {
        Map<String, String> section = new TreeMap<>();
        for (String key : all.stringPropertyNames()) {
            if (key.startsWith(prefix)) {
                section.put(key.substring(prefix.length()), all.getProperty(key));
            }
        }
        return section;
    }

    private static void write(String name, Map<String, Object> values) throws IOException {
        Properties reply = new Properties();
        values.forEach((key, value) -> reply.setProperty(key, String.valueOf(value)));
        Path draft = Path.of(name + ".draft");
        try (OutputStream out = Files.newOutputStream(draft)) {
            reply.store(out, null);
        }
        Files.move(draft, Path.of(name), StandardCopyOption.ATOMIC_MOVE);
    }
}
