# SPDX-License-Identifier: MIT
import json
import signal

from harness import rping_passed

ADDRESS = "192.0.2.1"
READY = "tracing the kernel"


def read_records(path):
    """The lines that are complete so far."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def select(records, event=None, **wanted):
    if event:
        wanted["event"] = event
    return [record for record in records
            if all(record.get(key) == value for key, value in wanted.items())]


def values(records, key):
    return [record.get(key) for record in records]


def problems(records, **wanted):
    """The rules of the findings that a healthy program must not get."""
    return [finding["rule"] for finding in select(records, "finding", **wanted)
            if finding["severity"] != "note"]


def start(lab, command, ready):
    process = lab.start(command)
    process.wait_for_output(ready)
    return process


def stop(process):
    process.kill(signal.SIGINT)
    assert process.wait() == 0, process.stderr
    return process


def rping(lab, port, address=ADDRESS):
    """Returns the pids of the server and the client."""
    server = lab.start(f"rping -s -a {address} -p {port} -C 2")
    lab.wait_for_listener(port)
    client = lab.run(f"rping -c -a {address} -p {port} -C 2", check=False)
    assert rping_passed(client) and rping_passed(server)
    return server.pid, client.pid


class Nvme:
    """An NVMe over RDMA target on a RAM disk, and its host, on rxe0 or across the veth pair."""

    PORT = 4488

    def __init__(self, lab, address=ADDRESS, source=ADDRESS, port=PORT):
        self.lab, self.address, self.source, self.port = lab, address, source, port
        lab.run(f"""
            set -e
            modprobe -a nvmet-rdma nvme-rdma
            modprobe brd rd_nr=1 rd_size=4096
            mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
            cd /sys/kernel/config/nvmet
            mkdir subsystems/probed subsystems/probed/namespaces/1 ports/88
            echo 1 > subsystems/probed/attr_allow_any_host
            echo -n /dev/ram0 > subsystems/probed/namespaces/1/device_path
            echo 1 > subsystems/probed/namespaces/1/enable
            echo rdma > ports/88/addr_trtype
            echo ipv4 > ports/88/addr_adrfam
            echo {address} > ports/88/addr_traddr
            echo {port} > ports/88/addr_trsvcid
            ln -s $PWD/subsystems/probed ports/88/subsystems/probed""")

    def connect(self):
        options = (f"traddr={self.address},host_traddr={self.source},trsvcid={self.port},"
                   "nqn=probed,nr_io_queues=1,queue_size=16,reconnect_delay=1")
        self.lab.run(f"echo transport=rdma,{options},keep_alive_tmo=600 > /dev/nvme-fabrics")
        self.lab.wait_for("[ -b /dev/nvme*n1 ]")

    def read(self, size):
        self.lab.run(f"dd of=/dev/null bs={size} count=1 iflag=direct < /dev/nvme*n1")

    def disconnect(self):
        self.lab.run("""for name in $(grep -slx probed /sys/class/nvme/*/subsysnqn); do
                            echo 1 > ${name%/*}/delete_controller
                        done""")
        self.lab.wait_for("! rdma res show cm_id | grep nvmet_rdma | grep -qv LISTEN")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.disconnect()
        self.lab.run("""cd /sys/kernel/config/nvmet && rm ports/88/subsystems/probed &&
                        rmdir ports/88 subsystems/probed/namespaces/1 subsystems/probed""")
