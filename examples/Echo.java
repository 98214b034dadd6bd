// SPDX-License-Identifier: MIT
// An echo server for one client, and a client:  Echo PORT  or  Echo HOST PORT TEXT
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import rdmamsg.Connection;
import rdmamsg.Listener;

public class Echo {
    static void serve(int port) throws IOException {
        try (Listener listener = Listener.listen(null, port); Connection conn = listener.accept()) {
            for (ByteBuffer message; (message = conn.receive()) != null;) {
                conn.send(message);
            }
        }
    }

    static void call(String host, int port, String text) throws IOException {
        try (Connection conn = Connection.connect(host, port)) {
            ByteBuffer answer = ByteBuffer.allocateDirect(4096);
            System.err.println("using ".concat(conn.transportReason()));
            conn.send(UTF_8.encode(text));
            conn.receive(answer);
            System.out.println(UTF_8.decode(answer.flip()));
        }
    }

    public static void main(String[] args) throws IOException {
        if (args.length == 1) {
            serve(Integer.parseInt(args[0]));
        } else {
            call(args[0], Integer.parseInt(args[1]), args[2]);
        }
    }
}
