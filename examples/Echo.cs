// SPDX-License-Identifier: MIT
// An echo server for one client, and a client:  Echo.exe PORT  or  Echo.exe HOST PORT TEXT
using System;
using System.Text;
using RdmaMsg;

static class Echo
{
    static void Serve(int port)
    {
        using (var listener = Listener.Listen(null, port))
        using (var conn = listener.Accept()) {
            for (byte[] message; (message = conn.Receive()) != null;)
                conn.Send(message);
        }
    }

    static void Call(string host, int port, string text)
    {
        using (var conn = Connection.Connect(host, port)) {
            var answer = new byte[4096];
            Console.Error.WriteLine("using " + conn.TransportReason);
            conn.Send(Encoding.UTF8.GetBytes(text));
            int size = conn.Receive(new ArraySegment<byte>(answer));
            Console.WriteLine(Encoding.UTF8.GetString(answer, 0, size));
            conn.Close();
        }
    }

    static void Main(string[] args)
    {
        if (args.Length == 1)
            Serve(int.Parse(args[0]));
        else
            Call(args[0], int.Parse(args[1]), args[2]);
    }
}
