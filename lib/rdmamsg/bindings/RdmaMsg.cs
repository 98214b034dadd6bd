// SPDX-License-Identifier: MIT
// librdmamsg's connections for C#. See rdmamsg-bindings(7).
using System;
using System.IO;
using System.Runtime.InteropServices;

namespace RdmaMsg
{
    [Flags]
    public enum Transport { Any = 0, Rdma = 1, Tcp = 2 }

    /// <summary>The options of rdmamsg_connect(3). Zero means the default.</summary>
    public sealed class Options
    {
        public Transport Transport { get; set; }
        public uint MaxMessage { get; set; }
        public TimeSpan ConnectTimeout { get; set; }
        public TimeSpan PeerTimeout { get; set; }
    }

    /// <summary>A failed call, with the library's reason as its message.</summary>
    public sealed class RdmaMsgException : IOException
    {
        internal RdmaMsgException(int errno, string reason) : base(reason) { Errno = errno; }

        /// <summary>One of those in rdmamsg(7).</summary>
        public int Errno { get; }
    }

    // The runtime keeps a SafeHandle from being released while a call uses it.
    sealed class NativeHandle : SafeHandle
    {
        internal RdmaMsgException CloseFailure;
        bool isFinalizing;

        public NativeHandle() : base(IntPtr.Zero, true) {}

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override void Dispose(bool disposing)
        {
            isFinalizing = !disposing;
            base.Dispose(disposing);
        }

        protected override bool ReleaseHandle()
        {
            // The finalizer's thread must not wait for a peer.
            if (isFinalizing)
                Native.rdmamsg_set_timeout(handle, 0);
            int result = Native.rdmamsg_close(handle);
            if (result < 0)
                CloseFailure = Native.Failure(result);
            return true;
        }
    }

    // The calls of rdmamsg.h.
    static class Native
    {
        const string Library = "librdmamsg.so.1";
        const int Interrupted = -4;
        internal const int Eof = -108;

        [StructLayout(LayoutKind.Sequential)]
        internal sealed class Settings
        {
            public IntPtr source = IntPtr.Zero, toward = IntPtr.Zero;
            public ulong maxMessage;
            public int transport, flags = 0, connectTimeoutMs, peerTimeoutMs, spinUs = 0;
            [MarshalAs(UnmanagedType.ByValArray, SizeConst = 15)]
            public int[] reserved = new int[15];

            public Settings(Options options)
            {
                maxMessage = options.MaxMessage;
                transport = (int)options.Transport;
                connectTimeoutMs = Milliseconds(options.ConnectTimeout);
                peerTimeoutMs = Milliseconds(options.PeerTimeout);
            }
        }

        [DllImport(Library)] static extern IntPtr rdmamsg_reason();
        [DllImport(Library)] internal static extern int rdmamsg_listen(
            out NativeHandle listener, string host, string port, Settings options);
        [DllImport(Library)] internal static extern int rdmamsg_connect(
            out NativeHandle conn, string host, string port, Settings options);
        [DllImport(Library)] internal static extern int rdmamsg_accept(
            NativeHandle listener, out NativeHandle conn, int flags);
        [DllImport(Library)] internal static extern int rdmamsg_shutdown(NativeHandle conn);
        [DllImport(Library)] internal static extern int rdmamsg_abort(NativeHandle handle);
        [DllImport(Library)] internal static extern int rdmamsg_close(IntPtr handle);
        [DllImport(Library)] internal static extern int rdmamsg_send(
            NativeHandle conn, IntPtr data, IntPtr size, int flags);
        [DllImport(Library)] internal static extern IntPtr rdmamsg_recv(
            NativeHandle conn, IntPtr buffer, IntPtr capacity, int flags);
        [DllImport(Library)] internal static extern IntPtr rdmamsg_recv_alloc(
            NativeHandle conn, out IntPtr data, int flags);
        [DllImport(Library)] internal static extern int rdmamsg_set_timeout(
            NativeHandle handle, int timeoutMs);
        [DllImport(Library)] internal static extern int rdmamsg_set_timeout(
            IntPtr handle, int timeoutMs);
        [DllImport(Library)] internal static extern int rdmamsg_transport(NativeHandle handle);
        [DllImport(Library)] internal static extern IntPtr rdmamsg_transport_reason(
            NativeHandle handle);
        [DllImport("libc.so.6")] internal static extern void free(IntPtr memory);

        internal static int Milliseconds(TimeSpan time) =>
            checked((int)Math.Ceiling(time.TotalMilliseconds));

        internal static RdmaMsgException Failure(long result) =>
            new RdmaMsgException((int)-result, Marshal.PtrToStringAnsi(rdmamsg_reason()));

        // Returns a count, or Eof. The runtime's own signals interrupt calls.
        internal static long Call(Func<long> function)
        {
            long result;
            while ((result = function()) == Interrupted) {}
            if (result < 0 && result != Eof)
                throw Failure(result);
            return result;
        }

        internal static long CallPinned(ArraySegment<byte> bytes, Func<IntPtr, IntPtr, long> function)
        {
            GCHandle pin = GCHandle.Alloc(bytes.Array, GCHandleType.Pinned);
            try {
                return Call(() => function(pin.AddrOfPinnedObject() + bytes.Offset,
                                           (IntPtr)bytes.Count));
            } finally {
                pin.Free();
            }
        }
    }

    /// <summary>What listeners and connections share. Several threads may use one.</summary>
    public abstract class Handle : IDisposable
    {
        internal readonly NativeHandle native;

        internal Handle(NativeHandle native) { this.native = native; }

        /// <summary>The one in use; for a listener, all that it serves.</summary>
        public Transport Transport => (Transport)Native.Call(() => Native.rdmamsg_transport(native));

        /// <summary>Such as "RDMA on mlx5_0", or "TCP (RDMA: no RDMA device)".</summary>
        public string TransportReason
        {
            get {
                bool isHeld = false;
                native.DangerousAddRef(ref isHeld);
                try {
                    return Marshal.PtrToStringAnsi(Native.rdmamsg_transport_reason(native));
                } finally {
                    native.DangerousRelease();
                }
            }
        }

        /// <summary>Timeout.InfiniteTimeSpan waits for ever, and zero not at all.</summary>
        public void SetTimeout(TimeSpan timeout) =>
            Native.Call(() => Native.rdmamsg_set_timeout(native, Native.Milliseconds(timeout)));

        /// <summary>Drops what is undelivered, and makes calls in other threads fail.</summary>
        public void Abort() => Native.Call(() => Native.rdmamsg_abort(native));

        /// <summary>As Dispose(), but throws if not everything was delivered.</summary>
        public void Close()
        {
            Dispose();
            RdmaMsgException failure = native.CloseFailure;
            native.CloseFailure = null;
            if (failure != null)
                throw failure;
        }

        /// <summary>Waits for delivery. Calls in other threads put that off: Abort() first.</summary>
        public void Dispose() => native.Dispose();
    }

    /// <summary>Reliable, ordered messages.</summary>
    public sealed class Connection : Handle
    {
        internal Connection(NativeHandle native) : base(native) {}

        /// <summary>Connects over RDMA, or else over TCP; Transport tells which.</summary>
        public static Connection Connect(string host, int port, Options options = null)
        {
            NativeHandle conn = null;
            var settings = new Native.Settings(options ?? new Options());
            Native.Call(() => Native.rdmamsg_connect(out conn, host, port.ToString(), settings));
            return new Connection(conn);
        }

        public void Send(byte[] message) => Send(new ArraySegment<byte>(message));

        public void Send(ArraySegment<byte> message) =>
            Native.CallPinned(message, (data, size) => Native.rdmamsg_send(native, data, size, 0));

        /// <summary>The next message's size; -1 after the last. One too large stays, and throws.</summary>
        public int Receive(ArraySegment<byte> buffer)
        {
            long size = Native.CallPinned(
                buffer, (data, room) => (long)Native.rdmamsg_recv(native, data, room, 0));
            return size == Native.Eof ? -1 : (int)size;
        }

        /// <summary>The next message, whatever its size; null after the peer's last.</summary>
        public byte[] Receive()
        {
            IntPtr data = IntPtr.Zero;
            long size = Native.Call(() => (long)Native.rdmamsg_recv_alloc(native, out data, 0));
            if (size == Native.Eof)
                return null;
            try {
                var message = new byte[size];
                if (size > 0)
                    Marshal.Copy(data, message, 0, message.Length);
                return message;
            } finally {
                Native.free(data);
            }
        }

        /// <summary>Sends no more: the peer receives the end after the last message.</summary>
        public void Shutdown() => Native.Call(() => Native.rdmamsg_shutdown(native));
    }

    /// <summary>Takes connections over RDMA and TCP.</summary>
    public sealed class Listener : Handle
    {
        Listener(NativeHandle native) : base(native) {}

        /// <summary>A null host means every address.</summary>
        public static Listener Listen(string host, int port, Options options = null)
        {
            NativeHandle listener = null;
            var settings = new Native.Settings(options ?? new Options());
            Native.Call(() => Native.rdmamsg_listen(out listener, host, port.ToString(), settings));
            return new Listener(listener);
        }

        public Connection Accept()
        {
            NativeHandle conn = null;
            Native.Call(() => Native.rdmamsg_accept(native, out conn, 0));
            return new Connection(conn);
        }
    }
}
