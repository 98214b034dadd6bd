// SPDX-License-Identifier: MIT
package rdmamsg;

import com.sun.jna.Native;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;

/** The options of rdmamsg_connect(3). What is not set has its default. */
public final class Options {
    /* Offsets in struct rdmamsg_options, which starts with two pointers. */
    private static final int MAX_MESSAGE = 2 * Native.POINTER_SIZE;
    private static final int TRANSPORT = MAX_MESSAGE + 8;
    private static final int CONNECT_TIMEOUT = TRANSPORT + 8;
    private static final int PEER_TIMEOUT = CONNECT_TIMEOUT + 4;
    private static final int SIZE = TRANSPORT + 80;

    final ByteBuffer struct = ByteBuffer.allocateDirect(SIZE).order(ByteOrder.nativeOrder());

    public Options transport(Transport transport) {
        struct.putInt(TRANSPORT, transport.ordinal());
        return this;
    }

    public Options maxMessage(int bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("the size is negative");
        }
        struct.putLong(MAX_MESSAGE, bytes);
        return this;
    }

    public Options connectTimeout(Duration timeout) {
        struct.putInt(CONNECT_TIMEOUT, Math.toIntExact(timeout.toMillis()));
        return this;
    }

    public Options peerTimeout(Duration timeout) {
        struct.putInt(PEER_TIMEOUT, Math.toIntExact(timeout.toMillis()));
        return this;
    }
}
