// SPDX-License-Identifier: MIT
import java.io.FileOutputStream;
import java.net.Socket;

/** Fetch HOST PORT PATH FILE: saves the answer to an HTTP request, with its header. */
public class Fetch {
    public static void main(String[] args) throws Exception {
        try (Socket socket = new Socket(args[0], Integer.parseInt(args[1]));
             FileOutputStream file = new FileOutputStream(args[3])) {
            socket.getOutputStream().write("GET ".concat(args[2]).concat(" HTTP/1.0\r\n\r\n").getBytes());
            file.write(socket.getInputStream().readAllBytes());
        }
    }
}
