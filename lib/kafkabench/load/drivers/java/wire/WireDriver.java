package kafkabench;

/**
 * The `wire` driver: batches encoded once and sent through Kafka's own network classes, to find a
 * broker's limit.
 */
public final class WireDriver {
    private WireDriver() {}

    public static void main(String[] arguments) throws Exception {
        Trial.serve(
                (trial, role, index) ->
                        role.equals("producer")
                                ? new WireProducer(trial, index)
                                : new WireConsumer(trial, index));
    }
}
