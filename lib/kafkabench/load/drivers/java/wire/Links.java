package kafkabench;

import org.apache.kafka.clients.ClientUtils;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.message.ProduceResponseData;
import org.apache.kafka.common.network.ChannelBuilder;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.utils.LogContext;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

import java.io.IOException;
import java.nio.channels.Selector;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;

/** A producer's connections to its leaders. A lost connection is reopened when next needed. */
final class Links {
    long waitedNanos;
    private final Map<Node, Link> links = new ConcurrentHashMap<>(); // removed while iterating
    private final Selector selector = Selector.open();
    private final AbstractConfig config;
    private final ChannelBuilder builder;
    private final Wire wire;

    /** Is called once per request: with its response, or with null if the connection was lost. */
    private final BiConsumer<Request, ProduceResponseData> settled;

    Links(AbstractConfig config, Wire wire, BiConsumer<Request, ProduceResponseData> settled)
            throws IOException {
        this.config = config;
        this.wire = wire;
        this.settled = settled;
        builder = ClientUtils.createChannelBuilder(config, Time.SYSTEM, new LogContext());
    }

    boolean canSend(Node leader, long now) {
        if (wire.isPaused()) {
            return false;
        }
        Link link = links.get(leader);
        if (link == null) {
            link = new Link(leader, config, settled);
            links.put(leader, link);
            try {
                link.open(config, builder, selector);
            } catch (IOException refused) {
                drop(link);
            }
            return false;
        }
        return link.canSend(now);
    }

    void send(Node leader, Request request) {
        Link link = links.get(leader);
        try {
            link.send(request);
        } catch (IOException lost) {
            drop(link);
        }
    }

    /** Waits until a socket is ready or the timeout passes, and then handles the ready sockets. */
    void poll(long waitMs) throws IOException {
        long before = System.nanoTime();
        selector.select(waitMs);
        long now = System.nanoTime();
        waitedNanos += now - before;
        selector.selectedKeys().forEach(key -> advance((Link) key.attachment()));
        selector.selectedKeys().clear();
        for (Link link : links.values()) {
            if (link.isOverdue(now)) {
                drop(link);
            } else if (!link.isOpen()) { // TLS may have buffered bytes that the selector misses
                advance(link);
            }
        }
    }

    private void advance(Link link) {
        try {
            link.advance();
        } catch (IOException lost) {
            drop(link);
        }
    }

    private void drop(Link link) {
        links.values().remove(link);
        link.close();
        wire.accepted(Errors.NETWORK_EXCEPTION);
        link.inFlight.forEach(request -> settled.accept(request, null));
    }

    void close() {
        links.values().forEach(Link::close);
        Utils.closeQuietly(selector, "the selector");
        builder.close();
    }
}
