rdmamsg_send(3) "rdmascope"

# NAME

rdmamsg_send, rdmamsg_recv, rdmamsg_recv_alloc, rdmamsg_recv_many, rdmamsg_next_size - send and receive messages

# SYNOPSIS

*#include <rdmamsg.h>*

*int rdmamsg_send(struct rdmamsg \**_conn_*, const void \**_data_*, size_t* _size_*, int* _flags_*);*

*ssize_t rdmamsg_recv(struct rdmamsg \**_handle_*, void \**_buffer_*, size_t* _capacity_*, int* _flags_*);*

*ssize_t rdmamsg_recv_alloc(struct rdmamsg \**_handle_*, void \*\**_data_*, int* _flags_*);*

*int rdmamsg_recv_many(struct rdmamsg \**_handle_*, void \**_buffer_*, size_t* _capacity_*, struct rdmamsg_message \**_messages_*, int* _count_*, int* _flags_*);*

*ssize_t rdmamsg_next_size(struct rdmamsg \**_handle_*, int* _flags_*);*

# DESCRIPTION

A message is sent and received whole or not at all, and may be empty. When a call returns, its buffer
is the caller's again. Each takes the flag *RDMAMSG_DONTWAIT*. The receive calls work on datagram
endpoints too.

*rdmamsg_send*() waits while the peer has 1 MiB of messages that it has not received. A sender that has
had to wait, on a handle without a timeout, then keeps pace with the link for as long as that moves. With
*RDMAMSG_MORE* a small message waits, for a millisecond at most, to travel with the next.

*rdmamsg_recv*() receives the next message. One that does not fit stays, and gives *-EMSGSIZE*.
*rdmamsg_next_size*() waits for it and returns its size.

*rdmamsg_recv_alloc*() receives it into new memory, which the caller frees with *free*(3).

*rdmamsg_recv_many*() waits for one message, and then packs as many as are waiting and fit into
_buffer_, each at a multiple of 8 bytes. It fills in _data_, _size_ and, for a datagram, _from_, of up to
_count_ _messages_.

# LARGE MESSAGES

A message of up to 256 KiB is copied. A larger one is written by RDMA from the sender's buffer into
the receiver's, so *rdmamsg_send*() waits until the peer has taken it. There is a copy only at an end
that does not wait:

- A send that may not wait, times out or is interrupted copies the rest, and succeeds. The next send
  waits for that to go.
- A message that no blocking receive claims within 50 ms, or at once if *rdmamsg_fd*(3) is in use, is
  taken into the library's memory. *rdmamsg_recv_alloc*() hands that memory over without a copy. So two
  peers may both send one before they receive.

A call that times out first lets the pieces in flight land, which are 2 MiB at most. If they do not
within the peer timeout, the connection fails. A receive that fails may have changed its buffer.

# RETURN VALUE

*rdmamsg_send*() returns 0, *rdmamsg_recv_many*() the number of messages, and the others a size. After
the peer's last message they return *RDMAMSG_EOF*; other errors are in *rdmamsg*(7).

# SEE ALSO

*rdmamsg*(7), *rdmamsg_connect*(3), *rdmamsg_fd*(3)
