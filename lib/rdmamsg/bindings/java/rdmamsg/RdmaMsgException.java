// SPDX-License-Identifier: MIT
package rdmamsg;

import java.io.IOException;

/** A failed call, with the library's reason as its message. */
public final class RdmaMsgException extends IOException {
    private static final long serialVersionUID = 1;
    private final int errno;

    RdmaMsgException(int errno, String reason) {
        super(reason);
        this.errno = errno;
    }

    /** One of those in rdmamsg(7). */
    public int errno() {
        return errno;
    }
}
