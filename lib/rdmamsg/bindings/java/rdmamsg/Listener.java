// SPDX-License-Identifier: MIT
package rdmamsg;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.io.IOException;

/** Takes connections over RDMA and TCP. */
public final class Listener extends Handle {
    private Listener(Pointer pointer) {
        super(pointer);
    }

    /** A null host means every address. */
    public static Listener listen(String host, int port) throws IOException {
        return listen(host, port, new Options());
    }

    public static Listener listen(String host, int port, Options options) throws IOException {
        PointerByReference opened = new PointerByReference();
        Library.check(Library.rdmamsg_listen(opened, host, String.valueOf(port), options.struct));
        return new Listener(opened.getValue());
    }

    public Connection accept() throws IOException {
        PointerByReference accepted = new PointerByReference();
        call(listener -> Library.rdmamsg_accept(listener, accepted, 0));
        return new Connection(accepted.getValue());
    }
}
