rdmamsg-bindings(7) "rdmascope"

# NAME

rdmamsg-bindings - librdmamsg from C++, Java and C#

# DESCRIPTION

Each binding has listeners and connections, with the behaviour of *rdmamsg_connect*(3) and
*rdmamsg_send*(3). A failure is an exception that has the errno of *rdmamsg*(7) and the library's
reason. A fall-back to TCP is no failure: ask the connection for its transport, or insist on one in
the options. Regions and datagrams are in C and Python only.

The meson features *cpp*, *java* and *csharp* choose which are built. The source's _examples_
directory has an echo server and client in each language.

# C++

*c++ -std=c++20* _program.cpp_ *$(pkg-config --cflags --libs rdmamsg)*

```
#include <rdmamsg.hpp>

rmsg::connection conn("node2", "7471", { .transport = RDMAMSG_RDMA });
conn.send("hello");
while (auto message = conn.receive())
	use(*message);
```

*rmsg::listener* and *rmsg::connection* can be moved, and close themselves. Call *close*() to learn
whether everything was delivered. *send*() and *receive*() take spans of bytes. Failures throw
*std::system_error*. *native_handle*() gives the handle for any call of _rdmamsg.h_.

In a meson project, put this source in _subprojects/rdmascope_ and use
*dependency('rdmamsg', fallback: 'rdmascope')*, from C or C++. Only the library is built then.

# JAVA

*java -cp /usr/share/java/rdmamsg.jar:/usr/share/java/jna.jar:.* _Program_

```
try (Connection conn = Connection.connect("node2", 7471,
		new Options().transport(Transport.RDMA))) {
	conn.send(UTF_8.encode("hello"));
	ByteBuffer answer = conn.receive();
}
```

The package *rdmamsg* needs Java 11 and JNA. *Listener* and *Connection* are *AutoCloseable*.
*send*() and *receive*() move a buffer's position as channels do; a direct buffer is not copied.
Failures throw *RdmaMsgException*, an *IOException*. Closing a handle ends the calls of other threads
on it; interrupting a thread does not.

# C#

*mcs -r:/usr/lib/cli/RdmaMsg/RdmaMsg.dll* _Program.cs_

```
using (var conn = Connection.Connect("node2", 7471,
		new Options { Transport = Transport.Rdma })) {
	conn.Send(Encoding.UTF8.GetBytes("hello"));
	byte[] answer = conn.Receive();
}
```

Put _RdmaMsg.dll_ beside the program, or its directory in *MONO_PATH*. *Listener* and *Connection*
are *IDisposable*. *Dispose*() never throws; *Close*() does if not everything was delivered.
*Abort*() ends the calls of other threads. Failures throw *RdmaMsgException*, an *IOException*.
The binding has run on Mono only.

# SEE ALSO

*rdmamsg*(7)
