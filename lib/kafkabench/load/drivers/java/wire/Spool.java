package kafkabench;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import org.apache.kafka.common.network.Send;
import org.apache.kafka.common.network.TransferableChannel;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;

/** Batches in a memory-mapped file, which the kernel sends with zero copy. */
final class Spool {
    /** Each batch then takes a system call of its own, which costs more than a small copy. */
    static final int LEAST_BATCH_BYTES = 32 << 10;

    private Spool() {}

    /** Moves these batches into a file, which is deleted when it is closed. */
    static FileChannel of(Collection<Batch> batches) throws IOException {
        Path path = Files.createTempFile(Path.of("."), "spool", "");
        FileChannel file = FileChannel.open(path, READ, WRITE, DELETE_ON_CLOSE);
        for (Batch batch : batches) {
            batch.spooledAt = Math.toIntExact(file.position());
            for (ByteBuffer left = batch.frame.duplicate(); left.hasRemaining(); ) {
                file.write(left);
            }
        }
        ByteBuffer mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, file.position());
        for (Batch batch : batches) {
            batch.frame = mapped.position(batch.spooledAt).slice().limit(batch.frame.limit());
            batch.spool = file;
        }
        return file;
    }

    /** Sends what is left in each part of each batch's frame. */
    static Send send(List<Batch> batches, ByteBuffer[] parts, long size) {
        return new Send() {
            private int next;

            @Override
            public long writeTo(TransferableChannel socket) throws IOException {
                long written = 0;
                for (; next < parts.length; next++) {
                    Batch batch = batches.get(next);
                    ByteBuffer part = parts[next];
                    long at = (long) batch.spooledAt + part.position();
                    int taken = (int) socket.transferFrom(batch.spool, at, part.remaining());
                    written += taken;
                    if (part.position(part.position() + taken).hasRemaining()) {
                        break;
                    }
                }
                return written;
            }

            @Override
            public boolean completed() {
                return next == parts.length;
            }

            @Override
            public long size() {
                return size;
            }
        };
    }
}
