package kafkabench;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;

/** Synthetic keys: uniform, or Zipf-distributed, where the nth key has weight 1 / n^skew. */
final class Keys {
    final long count;
    private final double[] cumulative;

    Keys(long count, double skew) {
        this.count = count;
        cumulative = new double[skew > 0 ? (int) count : 0];
        Arrays.setAll(cumulative, rank -> Math.pow(rank + 1, -skew));
        Arrays.parallelPrefix(cumulative, Double::sum);
    }

    byte[] next(SplittableRandom random) {
        long key = cumulative.length == 0 ? random.nextLong(count) : skewed(random);
        return ByteBuffer.allocate(Long.BYTES).putLong(key).array();
    }

    private int skewed(SplittableRandom random) {
        double drawn = random.nextDouble(cumulative[cumulative.length - 1]);
        int found = Arrays.binarySearch(cumulative, drawn);
        return found < 0 ? -found - 1 : found;
    }
}
