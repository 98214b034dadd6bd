// SPDX-License-Identifier: MIT
package rdmamsg;

import com.sun.jna.Native;
import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.nio.ByteBuffer;

/** The calls of rdmamsg.h. On Linux, size_t is as wide as long. */
final class Library {
    static final int EINTR = 4;
    static final int EOF = -108;

    static {
        Native.register("librdmamsg.so.1");
    }

    private Library() {}

    static native String rdmamsg_reason();
    static native int rdmamsg_listen(PointerByReference listener, String host, String port,
                                     ByteBuffer options);
    static native int rdmamsg_connect(PointerByReference conn, String host, String port,
                                      ByteBuffer options);
    static native int rdmamsg_accept(Pointer listener, PointerByReference conn, int flags);
    static native int rdmamsg_shutdown(Pointer conn);
    static native int rdmamsg_abort(Pointer handle);
    static native int rdmamsg_close(Pointer handle);
    static native int rdmamsg_send(Pointer conn, ByteBuffer data, NativeLong size, int flags);
    static native NativeLong rdmamsg_recv(Pointer conn, ByteBuffer buffer, NativeLong capacity,
                                          int flags);
    static native NativeLong rdmamsg_recv_alloc(Pointer conn, PointerByReference data, int flags);
    static native int rdmamsg_set_timeout(Pointer handle, int timeoutMs);
    static native int rdmamsg_transport(Pointer handle);
    static native String rdmamsg_transport_reason(Pointer handle);

    static long check(long result) throws RdmaMsgException {
        if (result < 0) {
            throw new RdmaMsgException((int) -result, rdmamsg_reason());
        }
        return result;
    }
}
