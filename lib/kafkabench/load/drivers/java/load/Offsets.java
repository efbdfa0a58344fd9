package kafkabench;

import java.io.DataOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;

/** A set of a topic's offsets, with one bit for each. Only one thread may use a partition at once. */
final class Offsets {
    /** The owner of the offsets that were acknowledged. Any other owner is a consumer group. */
    static final int PRODUCERS = -1;

    /** A BitSet holds fewer bits than a partition may have offsets. */
    private static final int PAGE_BITS = 24;

    private static final int WITHIN_PAGE = (1 << PAGE_BITS) - 1;

    private final int owner;
    private final BitSet[][] pages;

    Offsets(int owner, int partitions) {
        this.owner = owner;
        pages = new BitSet[partitions][];
        Arrays.fill(pages, new BitSet[0]);
    }

    void add(int partition, long offset) {
        int page = (int) (offset >>> PAGE_BITS);
        while (page >= pages[partition].length) {
            int count = pages[partition].length;
            pages[partition] = Arrays.copyOf(pages[partition], count + 1);
            pages[partition][count] = new BitSet();
        }
        pages[partition][page].set((int) offset & WITHIN_PAGE);
    }

    boolean contains(int partition, long offset) {
        int page = (int) (offset >>> PAGE_BITS);
        return page < pages[partition].length
                && pages[partition][page].get((int) offset & WITHIN_PAGE);
    }

    /** Writes each page as deliveries.py reads it. */
    void writeTo(DataOutputStream out) throws IOException {
        for (int partition = 0; partition < pages.length; partition++) {
            for (int page = 0; page < pages[partition].length; page++) {
                byte[] bits = pages[partition][page].toByteArray();
                out.writeInt(owner);
                out.writeInt(partition);
                out.writeInt(page);
                out.writeInt(bits.length);
                out.write(bits);
            }
        }
    }
}
