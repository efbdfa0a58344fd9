package kafkabench;

import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.message.ProduceResponseData;
import org.apache.kafka.common.network.ByteBufferSend;
import org.apache.kafka.common.network.Send;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ByteBufferAccessor;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** One Produce request: a header, and then at most one batch for each partition. */
final class Request {
    /** Every broker since 2.1 accepts this version. It allows zstd, and has no trailing fields. */
    private static final short VERSION = 7;

    private static final int ID_AT = 8;

    final List<Batch> batches = new ArrayList<>();
    final long sent;

    /** When its latency starts: when it was sent, or at a fixed rate when it was due. */
    long from;

    private final byte[] head;
    private final int id;

    Request(byte[] head, int id, long now) {
        this.head = head;
        this.id = id;
        sent = now;
        from = now;
    }

    /** Returns the header that a producer's requests share, except for size, id and batch count. */
    static byte[] head(AbstractConfig config, String topic) {
        byte[] client = config.getString("client.id").getBytes(StandardCharsets.UTF_8);
        byte[] name = topic.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(32 + client.length + name.length)
                .putInt(0)
                .putShort(ApiKeys.PRODUCE.id)
                .putShort(VERSION)
                .putInt(0)
                .putShort((short) client.length)
                .put(client)
                .putShort((short) -1) // no transaction
                .putShort(Short.parseShort(config.getString("acks").replace("all", "-1")))
                .putInt(config.getInt("request.timeout.ms"))
                .putInt(1) // topic
                .putShort((short) name.length)
                .put(name)
                .putInt(0)
                .array();
    }

    /** The header is written just before the first batch, so that both are sent in one write. */
    Send encoded() {
        ByteBuffer[] parts = new ByteBuffer[batches.size()];
        int size = 0;
        boolean spooled = true;
        for (int n = 0; n < parts.length; n++) {
            parts[n] = batches.get(n).frame.duplicate().position(n == 0 ? 0 : head.length);
            size += parts[n].remaining();
            spooled &= batches.get(n).spool != null;
        }
        parts[0].put(head)
                .putInt(0, size - Integer.BYTES)
                .putInt(ID_AT, id)
                .putInt(head.length - Integer.BYTES, parts.length)
                .rewind();
        return spooled ? Spool.send(batches, parts, size) : new ByteBufferSend(parts, size);
    }

    ProduceResponseData answer(ByteBuffer response) {
        if (response.getInt() != id) {
            throw new IllegalStateException("a broker answered another request");
        }
        return new ProduceResponseData(new ByteBufferAccessor(response), VERSION);
    }
}
