# SPDX-License-Identifier: MIT
"""rdmatop and rdmadump count what the library sent, as docs/rdmamsg.md says it does."""

import json
import signal

from rdmamsg.helpers import Checked

CLIENT, SERVER = "198.51.100.1", "198.51.100.2"
SMALL, LARGE = 40, (1 << 20) + 5000
# What follows the three bytes that ride in the immediate data.
HELLO, OFFER, GRANT = 20, 8, 20
CLIENT_SEND_BYTES = HELLO + SMALL * 1000 + OFFER
SERVER_SEND_BYTES = HELLO + 2 * GRANT


def test_counts_agree(lab, host, shared):
    capture = lab.start(["rdmadump", "-i", "va", "-w", shared / "link.pcapng"])
    capture.wait_for_output("listening on")
    run = Checked(lab, shared, ["msg_scenario", "counted", "rdma", SERVER, CLIENT])
    run.process.wait_for_output("connected")

    snapshot = json.loads(lab.run("rdmatop --json -n 1").stdout)
    counters = {qp["device"]: qp["exact"] for process in snapshot["processes"]
                if process["comm"] == "msg_scenario" for qp in process["qps"]}
    capture.kill(signal.SIGINT)
    capture.wait(check=True)
    run.process.write("\n")
    assert run.findings() == []

    client, server = counters["rxea"], counters["rxeb"]
    assert client["send"]["bytes"] == CLIENT_SEND_BYTES + LARGE
    assert server["receive"]["bytes"] == CLIENT_SEND_BYTES
    assert server["send"]["bytes"] == client["receive"]["bytes"] == SERVER_SEND_BYTES

    lines = host.run(["rdmadump", "--json", "-r", shared / "link.pcapng"]).stdout.splitlines()
    # By PSN, because a busy machine makes Soft-RoCE send some again.
    packets = {(packet["src"], packet["psn"]): packet for packet in map(json.loads, lines)
               if packet["opcode_name"].startswith(("SEND", "WRITE"))
               and packet["service"] == "RC"}.values()

    def sizes(source, kind):
        return [packet["bytes"] for packet in packets
                if packet["src"] == source and packet["opcode_name"].startswith(kind)]

    assert sizes(CLIENT, "SEND").count(1000) == SMALL
    assert sum(sizes(CLIENT, "SEND")) == CLIENT_SEND_BYTES
    assert sum(sizes(CLIENT, "WRITE")) == LARGE
    assert sum(sizes(SERVER, "SEND")) == SERVER_SEND_BYTES
    assert len(sizes(SERVER, "SEND") + sizes(SERVER, "WRITE")) == server["send"]["requests"]
