ibvtrace-events(7)

# NAME

ibvtrace-events - the events of ibvtrace, in text, JSON and LTTng

# DESCRIPTION

Each event has one name and one list of fields everywhere. A call is named after
its function. In LTTng it is *ibvtrace:*_NAME_ when it returns, and
*ibvtrace:enter\_*_NAME_ when it is entered.

Objects are numbered from 1 for each kind and process, and a number is not used
again: *qp1* is the first QP that the process created, whatever its QP number.
Constants are named without their prefix. A field that does not apply, such as
an attribute that the mask does not select, is left out; in LTTng it is there,
and the bits of *present* tell which count.

## The data path

Each work request is one event, *ibv\_post\_send*, *ibv\_post\_recv*,
*ibv\_post\_srq\_recv* or *ibv\_post\_wq\_recv*, also in a chain and through
*ibv\_wr\_\**. It is recorded before the provider sees it, and so has no result:
*post\_failed* follows if it is refused. *number* counts the requests of its
queue, *queued* is how many are then outstanding, and *chained* its place in the
call.

Each completion is one *completion*, also through *ibv\_start\_poll* and
*ibv\_next\_poll*. Its *number* is that of its request, and *latency\_ns* is the
time from the post to the poll. Empty polls are only counted, for each CQ; some
are missed when threads poll one CQ at the same moment.

A trace never holds a message's data. It does hold the private data of rdma\_cm.

## Facts

*process*, *module*, *device*, *port*, *gid*, *memory* and *subsystem* hold what
the rules need to know of the host, so that a trace can be judged on another.
*tick*, *empty\_polls* and *channel\_wait* are the recorder's own observations.
*-e fact* shows them. An *adopted\_* event is an object that was first seen in
use, as after a fork.

# LTTNG

Each event has *pid* and *tid*, its own fields, and then *caller* (a return
address), *caller\_up*, *present* and *depth* (how many traced calls it is inside).
A call that returns also has *result*, *duration\_ns*, *error* (an errno value)
and *failed*; an entry has no results.

Constants and small sets of flags are enumerations. A call's larger sets are
numbers, followed by _FIELD_*\_names*. GIDs and addresses are text. Text is never
empty, which babeltrace2 2.0 shows wrongly: if it is nothing, or nothing but
dashes, it gains a dash. A list follows _FIELD_*\_count*; SGEs make three, with
*\_addr*, *\_length* and *\_lkey*.

*trace\_begin* and *trace\_end* frame what *ibvtrace record* stores. The format
version is in the EMF URI of each event class, *ibvtrace:format:1*. Within a
version, later releases may add events and fields, so read them by name.

# JSON

*--json* writes one object on each line. Every line has these keys:

[[ *event*
:[ the event's name, or one of those below
|  *time*
:  epoch seconds with nine decimals, as a string
|  *host*
:  the host's name
|  *pid*, *tid*
:  null on lines that are about the whole run

A call adds its fields, and *result*, *failed*, *duration\_ns*, and after a
failure *errno* and *error*. A nested one has *depth*, and with *-k* each has
*call\_site*. Requests and completions add *device* and *qp\_num*. Those that were
read from a direct queue have *direct* true, the time at which they were read, and no
*wr\_id* or call site. What *--inject* changed has *injected* true. Addresses and
*wr\_id* are hex strings, as JSON readers round large numbers; private data is a
string of hex digits. Later versions may add keys and events.

*header*
	The first line: *schema* (1) and *version*.

*unfinished*
	A call that had not returned when its thread or the trace ended: *call*,
	its arguments, and *duration\_ns*.

*process\_exit*
	*how* and *code*. Its *time* is when the process was last seen alive, which
	on a busy host may be some milliseconds before its end.

*empty\_polls*
	*cq*, the *count* since the last such line, and the *total*.

*finding*
	*rule*, *severity*, *message*, *where*, *details* (each a *label* and a
	*text*), *fix*, *count* and *flushed*; where they apply, *device*,
	*qp\_num*, *wr\_id* and *call\_site*. *job-hung* and *job-straggler* have
	*culprits*, a list of *host*, *pid* and *rank*; a rank that left no trace has only
	its *rank*.

*repeats*
	The final *count* and *flushed* of a finding, if they grew after its line.

*lost*
	*reason*, and *count*, which is 0 if it is unknown.

*object*
	An object that is alive in a core file or with *-p*: *kind*, *name*,
	*made\_by*, *made\_at*, *call\_site*, *state* if it has one, and the fields of
	the call that created it. A QP has what was set on it in *attributes*.

*outstanding*
	A request that is on its queue in a core file, with *-p* or on an interrupt:
	*qp*, *srq* or *wq*, *queue*, *wr\_id*, *age\_ns* and *call\_site*.

*call\_summary*, *qp\_summary*, *run\_summary*
	The rows of *-c*, and the run's *elapsed\_ns*. The counts of a queue that was not
	seen are null.

*verdict*
	A job's *outcome* (*hung*, *progressing*, *quiet*, *ended* or *unknown*),
	*message*, *ranks* and *processes*.

*rank\_summary*
	A process of a job: *rank*, *state*, *quiet\_ns*, *sent\_bytes*, *received\_bytes*,
	*send\_bytes\_per\_second*, *waiting\_on*, *main\_thread* (the call that it is in, as
	text), and *complete* if all of it was seen.

*counter\_summary*
	A port counter that moved: *device*, *port\_num*, *name*, *kind*, *change* and
	*interval\_ns*.

*traffic*, *connection\_summary*
	With *report -c*, what one process, or one of its QPs, sent to another: *rank*,
	*to*, *to\_host*, *to\_pid*, *to\_rank*, *requests*, *bytes*, *read\_bytes*,
	*errors* and *latency\_p50\_ns* (also p90, p99 and max). Connections come
	slowest first.

*first\_failure*
	With *report -c*: *rule* (null for a process's end), *message* and
	*later\_failures*.

*wire*
	A request in the captures: *fate*, *wr\_id*, *status*, *first\_psn*, *psns*, its
	counts of *retransmissions*, *naks*, *rnrs* and *cnps*, and *packets*, each with
	*capture* (an index) and *frame*. A slow or failed request can also have the
	fate *plain*, or *unseen*.

*wire\_summary*
	*requests* counts them by fate. *captures* has the *path*, *packets*, *tied*,
	*dropped* and *clock\_offset\_ns* of each.

# EVENTS

Events on one line have the same fields.

@EVENTS@
# SEE ALSO

*ibvtrace*(1), *ibvtrace-rules*(7), *babeltrace2*(1)
