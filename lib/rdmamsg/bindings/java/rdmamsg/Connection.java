// SPDX-License-Identifier: MIT
package rdmamsg;

import com.sun.jna.Native;
import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;

/** Reliable, ordered messages. Direct buffers spare a copy. */
public final class Connection extends Handle {
    Connection(Pointer pointer) {
        super(pointer);
    }

    /** Connects over RDMA, or else over TCP; transport() tells which. */
    public static Connection connect(String host, int port) throws IOException {
        return connect(host, port, new Options());
    }

    public static Connection connect(String host, int port, Options options) throws IOException {
        PointerByReference opened = new PointerByReference();
        int result;
        do {
            result = Library.rdmamsg_connect(opened, host, String.valueOf(port), options.struct);
        } while (result == -Library.EINTR);
        Library.check(result);
        return new Connection(opened.getValue());
    }

    /** Sends the buffer's remaining bytes as one message, and advances its position. */
    public void send(ByteBuffer message) throws IOException {
        int size = message.remaining();
        // JNA writes a heap buffer's array back after a call, so it is given a copy.
        ByteBuffer bytes = message.isDirect()
            ? message.slice() : ByteBuffer.allocate(size).put(message.duplicate()).flip();
        call(conn -> Library.rdmamsg_send(conn, bytes, new NativeLong(size), 0));
        message.position(message.limit());
    }

    /**
     * Puts the next message into the buffer, and returns its size; -1 after the peer's last. One
     * that does not fit stays, and the call throws.
     */
    public int receive(ByteBuffer buffer) throws IOException {
        if (buffer.isReadOnly()) {
            throw new ReadOnlyBufferException();
        }
        NativeLong room = new NativeLong(buffer.remaining());
        ByteBuffer bytes =
            buffer.isDirect() ? buffer.slice() : ByteBuffer.allocate(buffer.remaining());
        int size = (int) call(conn -> Library.rdmamsg_recv(conn, bytes, room, 0).longValue());
        if (size == Library.EOF) {
            return -1;
        }
        if (buffer.isDirect()) {
            buffer.position(buffer.position() + size);
        } else {
            buffer.put(bytes.limit(size));
        }
        return size;
    }

    /** The next message, whatever its size; null after the peer's last. */
    public ByteBuffer receive() throws IOException {
        PointerByReference data = new PointerByReference();
        long size = call(conn -> Library.rdmamsg_recv_alloc(conn, data, 0).longValue());
        if (size == Library.EOF) {
            return null;
        }
        try {
            return ByteBuffer.wrap(
                size == 0 ? new byte[0] : data.getValue().getByteArray(0, Math.toIntExact(size)));
        } finally {
            Native.free(Pointer.nativeValue(data.getValue()));
        }
    }

    /** Sends no more: the peer receives the end after the last message. */
    public void shutdown() throws IOException {
        call(Library::rdmamsg_shutdown);
    }
}
