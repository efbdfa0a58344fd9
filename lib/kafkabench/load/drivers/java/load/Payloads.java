package kafkabench;

import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Record values, generated before a trial. All candidates in a round get the same values. */
final class Payloads {
    private static final String[] KEYS =
            ("id user session event source region device status amount currency items "
                            + "message path referrer agent score tags timestamp")
                    .split(" ");
    private static final int VOCABULARY = 2000;
    private static final int MOST_VALUES = 1_000_000;

    private static List<String> lastRecipe;
    private static byte[][] lastMade;

    private Payloads() {}

    static byte[][] make(Trial trial) throws IOException {
        String kind = trial.text("payload.kind");
        List<byte[]> values = new ArrayList<>();
        if (kind.equals("messages")) {
            ByteBuffer packed =
                    ByteBuffer.wrap(Files.readAllBytes(Path.of(trial.text("payload.file"))));
            while (packed.hasRemaining()) {
                trial.ownKeys.add(next(packed));
                values.add(next(packed));
                trial.ownHeaders.add(headers(packed));
            }
            return values.toArray(byte[][]::new);
        }
        if (kind.equals("files")) {
            try (Stream<Path> files = Files.list(Path.of(trial.text("payload.folder")))) {
                for (Path file :
                        files.filter(Files::isRegularFile).sorted().collect(Collectors.toList())) {
                    if (!file.getFileName().toString().startsWith(".")) {
                        values.add(Files.readAllBytes(file));
                    }
                }
            }
            return values.toArray(byte[][]::new);
        }
        List<String> recipe =
                Stream.of("kind", "seed", "least", "most", "total")
                        .map(key -> trial.text("payload." + key))
                        .collect(Collectors.toList());
        if (!recipe.equals(lastRecipe)) {
            lastMade = madeUp(trial, kind);
            lastRecipe = recipe;
        }
        return lastMade;
    }

    private static byte[][] madeUp(Trial trial, String kind) {
        List<byte[]> values = new ArrayList<>();
        SplittableRandom random = new SplittableRandom((long) trial.number("payload.seed"));
        String[] words = vocabulary(random);
        int least = (int) trial.number("payload.least");
        int most = (int) trial.number("payload.most");
        long wanted = (long) trial.number("payload.total");
        for (long total = 0; total < wanted && values.size() < MOST_VALUES; ) {
            byte[] value = new byte[random.nextInt(least, most + 1)];
            if (kind.equals("json")) {
                document(value, words, random);
            } else {
                random.nextBytes(value);
            }
            values.add(value);
            total += value.length;
        }
        return values.toArray(byte[][]::new);
    }

    /** Reads a count and that many headers. Returns null if there are none. */
    private static List<Header> headers(ByteBuffer packed) {
        List<Header> headers = new ArrayList<>();
        for (int left = packed.getInt(); left > 0; left--) {
            String name = new String(next(packed), StandardCharsets.UTF_8);
            headers.add(new RecordHeader(name, next(packed)));
        }
        return headers.isEmpty() ? null : headers;
    }

    /** Reads a length and that many bytes. A length of -1 stands for null. */
    private static byte[] next(ByteBuffer packed) {
        int length = packed.getInt();
        if (length < 0) {
            return null;
        }
        byte[] bytes = new byte[length];
        packed.get(bytes);
        return bytes;
    }

    private static String[] vocabulary(SplittableRandom random) {
        String[] words = new String[VOCABULARY];
        for (int i = 0; i < words.length; i++) {
            words[i] =
                    random.ints(random.nextInt(3, 10), 'a', 'z' + 1)
                            .collect(
                                    StringBuilder::new,
                                    StringBuilder::appendCodePoint,
                                    StringBuilder::append)
                            .toString();
        }
        return words;
    }

    /**
     * Fills a value with one JSON object, with recurring keys and skewed numbers, ids and words.
     */
    private static void document(byte[] value, String[] words, SplittableRandom random) {
        StringBuilder text = new StringBuilder("{");
        for (int field = 0; ; field++) {
            int before = text.length();
            text.append(field == 0 ? "\"" : ",\"").append(KEYS[field % KEYS.length]);
            text.append(field < KEYS.length ? "" : "_" + field / KEYS.length).append("\":");
            if (field % 4 == 0) {
                text.append(random.nextInt(1_000_000));
            } else if (field % 8 == 1) {
                text.append('"').append(Long.toHexString(random.nextLong())).append('"');
            } else {
                text.append('"');
                for (int word = random.nextInt(1, 5); word > 0; word--) {
                    text.append(words[(int) Math.pow(VOCABULARY, random.nextDouble()) - 1])
                            .append(word > 1 ? ' ' : '"');
                }
            }
            if (text.length() >= value.length) {
                text.setLength(before);
                break;
            }
        }
        text.append(" ".repeat(Math.max(value.length - text.length() - 1, 0))).append('}');
        System.arraycopy(
                text.toString().getBytes(StandardCharsets.US_ASCII), 0, value, 0, value.length);
    }
}
