// SPDX-License-Identifier: MIT
package rdmamsg;

import com.sun.jna.Pointer;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.function.ToLongFunction;

/** What listeners and connections share. Any number of threads may use one, and close it. */
public abstract class Handle implements AutoCloseable {
    private final Pointer pointer;
    private int calls;
    private boolean closed;

    Handle(Pointer pointer) {
        this.pointer = pointer;
    }

    private synchronized void enter() throws IOException {
        if (closed) {
            throw new ClosedChannelException();
        }
        calls++;
    }

    private synchronized void leave() {
        if (--calls == 0 && closed) {
            Library.rdmamsg_close(pointer);
        }
    }

    /** Keeps the handle from being freed meanwhile. Returns a count, or Library.EOF. */
    final long call(ToLongFunction<Pointer> function) throws IOException {
        enter();
        try {
            long result;
            do {
                result = function.applyAsLong(pointer);
            } while (result == -Library.EINTR);
            return result == Library.EOF ? result : Library.check(result);
        } finally {
            leave();
        }
    }

    /** With null, calls wait for ever. Zero makes the handle non-blocking. */
    public final void setTimeout(Duration timeout) throws IOException {
        int milliseconds = timeout == null ? -1 : Math.toIntExact(timeout.toMillis());
        call(handle -> Library.rdmamsg_set_timeout(handle, milliseconds));
    }

    /** The one in use; ANY for a listener that serves both. */
    public final Transport transport() throws IOException {
        long transport = call(Library::rdmamsg_transport);
        return transport < Transport.values().length ? Transport.values()[(int) transport]
                                                     : Transport.ANY;
    }

    /** Such as "RDMA on mlx5_0", or "TCP (RDMA: no RDMA device)". */
    public final String transportReason() throws IOException {
        enter();
        try {
            return Library.rdmamsg_transport_reason(pointer);
        } finally {
            leave();
        }
    }

    /** Drops what is undelivered, and makes calls in other threads fail. */
    public final void abort() throws IOException {
        call(Library::rdmamsg_abort);
    }

    /**
     * Waits until everything sent is delivered, and throws if it was not. While another thread is
     * in a call, the handle is aborted instead.
     */
    @Override
    public final void close() throws IOException {
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            if (calls > 0) {
                Library.rdmamsg_abort(pointer);
                return;
            }
        }
        Library.check(Library.rdmamsg_close(pointer));
    }
}
