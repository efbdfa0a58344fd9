package kafkabench;

import org.apache.kafka.common.Node;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.memory.MemoryPool;
import org.apache.kafka.common.message.ProduceResponseData;
import org.apache.kafka.common.network.ChannelBuilder;
import org.apache.kafka.common.network.ChannelMetadataRegistry;
import org.apache.kafka.common.network.CipherInformation;
import org.apache.kafka.common.network.ClientInformation;
import org.apache.kafka.common.network.KafkaChannel;
import org.apache.kafka.common.network.NetworkReceive;
import org.apache.kafka.common.network.NetworkSend;
import org.apache.kafka.common.utils.Utils;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.function.BiConsumer;

/**
 * A producer's connection to one leader. It uses Kafka's channel for TLS and SASL, but not Kafka's
 * NetworkClient, which takes more CPU per request than the kernel does.
 */
final class Link {
    private static final int MOST_RESPONSE_BYTES = 100 << 20;
    private static final long MILLISECOND = 1_000_000;

    final ArrayDeque<Request> inFlight = new ArrayDeque<>();
    private final Node leader;
    private final int depth;
    private final long timeoutNanos;
    private final BiConsumer<Request, ProduceResponseData> answered;
    private SocketChannel socket;
    private KafkaChannel channel;
    private boolean connected;

    /** The earliest time of the next send: after connecting, or after a quota's throttle time. */
    private long quietUntil = System.nanoTime();

    Link(Node leader, AbstractConfig config, BiConsumer<Request, ProduceResponseData> answered) {
        this.leader = leader;
        this.answered = answered;
        depth = config.getInt("max.in.flight.requests.per.connection");
        timeoutNanos = config.getInt("request.timeout.ms") * MILLISECOND;
    }

    void open(AbstractConfig config, ChannelBuilder builder, Selector selector) throws IOException {
        socket = SocketChannel.open();
        socket.configureBlocking(false);
        socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
        // Unsent data of a lost connection must be discarded, because its batches are reused.
        socket.setOption(StandardSocketOptions.SO_LINGER, 0);
        if (config.getInt("send.buffer.bytes") > 0) {
            socket.setOption(StandardSocketOptions.SO_SNDBUF, config.getInt("send.buffer.bytes"));
        }
        if (config.getInt("receive.buffer.bytes") > 0) {
            socket.setOption(
                    StandardSocketOptions.SO_RCVBUF, config.getInt("receive.buffer.bytes"));
        }
        socket.socket().setKeepAlive(true);
        InetSocketAddress address = new InetSocketAddress(leader.host(), leader.port());
        if (address.isUnresolved()) {
            throw new IOException("no address for " + leader.host());
        }
        socket.connect(address);
        SelectionKey key = socket.register(selector, SelectionKey.OP_CONNECT, this);
        channel =
                builder.buildChannel(
                        leader.idString(), key, MOST_RESPONSE_BYTES, MemoryPool.NONE, UNHEEDED);
    }

    boolean isOpen() {
        return connected && channel.ready();
    }

    boolean canSend(long now) {
        return inFlight.size() < depth && now - quietUntil >= 0 && isOpen() && !channel.hasSend();
    }

    /** Returns whether connecting, or a response, has taken longer than request.timeout.ms. */
    boolean isOverdue(long now) {
        boolean waiting =
                inFlight.isEmpty() ? !isOpen() : now - inFlight.getFirst().sent > timeoutNanos;
        return waiting && now - quietUntil > timeoutNanos;
    }

    void send(Request request) throws IOException {
        inFlight.add(request);
        channel.setSend(new NetworkSend(leader.idString(), request.encoded()));
        write();
    }

    /** Does all I/O that the socket allows now, without blocking. */
    void advance() throws IOException {
        connected = connected || channel.finishConnect();
        if (connected && !channel.ready()) {
            channel.prepare();
        } else if (connected) {
            write();
            read();
        }
    }

    private void write() throws IOException {
        if (channel.hasSend()) {
            channel.write();
            channel.maybeCompleteSend();
        }
    }

    private void read() throws IOException {
        do {
            channel.read();
            NetworkReceive received = channel.maybeCompleteReceive();
            if (received == null) {
                return;
            }
            Request request = inFlight.remove();
            ProduceResponseData response = request.answer(received.payload().rewind());
            if (response.throttleTimeMs() > 0) {
                quietUntil = System.nanoTime() + response.throttleTimeMs() * MILLISECOND;
            }
            answered.accept(request, response);
        } while (channel.hasBytesBuffered());
    }

    void close() {
        Utils.closeQuietly(channel == null ? socket : channel, "the link to " + leader);
    }

    private static final ChannelMetadataRegistry UNHEEDED =
            new ChannelMetadataRegistry() {
                @Override
                public void registerCipherInformation(CipherInformation cipher) {}

                @Override
                public CipherInformation cipherInformation() {
                    return null;
                }

                @Override
                public void registerClientInformation(ClientInformation client) {}

                @Override
                public ClientInformation clientInformation() {
                    return null;
                }

                @Override
                public void close() {}
            };
}
