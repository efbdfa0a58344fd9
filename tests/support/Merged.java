package kafkabench;

import java.nio.file.Path;
import java.util.*;

/**
 * Feeds known latencies, in nanoseconds, through the drivers' own recorders and reporter: two
 * workers on one host.
 */
public class Merged {
    public static void main(String[] arguments) throws Exception {
        List<Worker> workers = new ArrayList<>();
        for (int index = 0; index < 2; index++) {
            workers.add(
                    new Worker(null, "producer", index) {
                        void prepare() {}

                        void work() {}

                        double waitedNanos() {
                            return 0;
                        }

                        void close() {}
                    });
        }
        Reporter reporter = new Reporter(Path.of(arguments[0]), workers, false);
        int count = 0;
        for (Scanner in = new Scanner(System.in); in.hasNextLong(); count++) {
            workers.get(count % 2).time(0, in.nextLong());
            if (count % 7000 == 0) {
                reporter.windows(0);
            }
        }
        reporter.windows(0);
    }
}
