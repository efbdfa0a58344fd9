package kafkabench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.kafka.common.errors.ApiException;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/**
 * Answers each line of JSON on standard input with a line on standard output. Pipes keep passwords
 * and records off the disk, and the program ends when its parent does.
 */
public final class ScanHelper {
    private ClusterReader cluster;
    private Sampler sampler;
    private final Screening screening = new Screening();

    private ScanHelper() {}

    public static void main(String[] arguments) throws Exception {
        OutputStream out = new FileOutputStream(FileDescriptor.out);
        System.setOut(System.err); // a logger or a login module must not write into the replies
        ObjectMapper json = new ObjectMapper();
        ScanHelper helper = new ScanHelper();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                Object reply;
                try {
                    reply = Map.of("value", helper.answer(json.readTree(line)));
                } catch (Exception failure) {
                    reply = failure(failure);
                }
                out.write(json.writeValueAsBytes(reply));
                out.write('\n');
            }
        } catch (Error fatal) {
            fatal.printStackTrace();
        }
        Runtime.getRuntime().halt(0); // the clients' threads would keep the JVM alive
    }

    private Object answer(JsonNode request) throws Exception {
        switch (request.get("do").asText()) {
            case "connect":
                connect(request.get("settings"));
                return cluster.brokers();
            case "broker_settings":
                return cluster.brokerSettings(request.get("broker").asText());
            case "topics":
                return cluster.topics();
            case "topic_settings":
                return cluster.topicSettings(request.get("topics"));
            case "log_dirs":
                return cluster.logDirs(request.get("broker").asInt());
            case "offsets":
                return cluster.offsets(request.get("topics"));
            case "groups":
                return cluster.groups();
            case "sample":
                return sampler.sample(request, cluster, screening);
            case "screen":
                return screening.ofFile(request);
            default:
                throw new IllegalArgumentException(request.get("do").asText());
        }
    }

    private void connect(JsonNode given) {
        Map<String, Object> settings = new HashMap<>();
        given.properties().forEach(each -> settings.put(each.getKey(), each.getValue().asText()));
        // Kafka 4 requests OAuth tokens only from listed URLs. The user has named this one.
        String url = given.path("sasl.oauthbearer.token.endpoint.url").asText();
        System.getProperties().putIfAbsent("org.apache.kafka.sasl.oauthbearer.allowed.urls", url);
        cluster = new ClusterReader(settings);
        sampler = new Sampler(settings);
    }

    /** Describes a failure by its first cause that is one of Kafka's errors, or else its last. */
    static Map<String, Object> failure(Throwable failure) {
        Throwable cause = failure;
        while (cause.getCause() != null && !(cause instanceof ApiException)) {
            cause = cause.getCause();
        }
        return Map.of(
                "kind", cause.getClass().getSimpleName(),
                "error", String.valueOf(cause.getMessage()));
    }
}
