package kafkabench;

import java.util.Arrays;

/**
 * Which records of which producers one group has seen here: a bit for each. Hold its lock while
 * adding.
 */
final class Receipts {
    private static final int PAGE_BITS = 20;

    private final long[][][] pages;

    Receipts(int producers) {
        pages = new long[producers][1][];
    }

    /** False if the record was seen before. */
    boolean add(int producer, long record) {
        int page = (int) (record >>> PAGE_BITS);
        if (page >= pages[producer].length) {
            pages[producer] = Arrays.copyOf(pages[producer], 2 * page);
        }
        if (pages[producer][page] == null) {
            pages[producer][page] = new long[1 << (PAGE_BITS - 6)];
        }
        long[] bits = pages[producer][page];
        int word = (int) (record & ((1 << PAGE_BITS) - 1)) >>> 6;
        boolean fresh = (bits[word] & (1L << record)) == 0;
        bits[word] |= 1L << record;
        return fresh;
    }
}
