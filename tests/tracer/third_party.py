# SPDX-License-Identifier: MIT
"""Third-party programs that work on Soft-RoCE, and a way to run both their ends under a tool."""

from dataclasses import dataclass, field

from harness import RPING_RACE, SOURCE, ucx_perftest

ADDRESS = "192.0.2.1"
UCX = {"UCX_UD_VERBS_ETH_DGID_CHECK": "n"}
DAPL = {"DAT_OVERRIDE": SOURCE / "tests/tracer/dat.conf"}
MPIRUN = ("mpirun --allow-run-as-root --oversubscribe -np 2 --mca pml ucx --mca pml_ucx_tls any "
          "--mca pml_ucx_devices any --mca btl self --mca osc ucx "
          "-x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_NET_DEVICES=rxe0:1")


@dataclass
class Pair:
    server: str
    port: int
    client: str = ""  # by default, the server's command and its address
    env: dict = field(default_factory=dict)

    def script(self):
        """A shell script that runs both ends, and fails if either does."""
        tcp = f"grep -qsE ':{self.port:04X} [0-9A-F:]+ 0A ' /proc/net/tcp /proc/net/tcp6"
        cm = f"rdma resource show cm_id state LISTEN | grep -q ':{self.port} '"
        return (f"{self.server} & server=$!; "
                f"until {tcp} || {cm}; do kill -0 $server || exit; sleep 0.1; done; "
                f"{self.client or f'{self.server} {ADDRESS}'} && wait $server")


@dataclass
class Job:
    command: str
    env: dict = field(default_factory=dict)

    def script(self):
        return self.command


def rping(role):
    return (f"{{ said=$(rping {role} -a {ADDRESS} -C 10 2>&1) || "
            f"echo \"$said\" | tee /dev/stderr | grep -q '{RPING_RACE}'; }}")


def perftest(name, options="-x 1"):
    return Pair(f"{name} -d rxe0 {options} -F -n 100", 18515)


HEALTHY = {
    "rc_pingpong": Pair("ibv_rc_pingpong -g 1 -n 100", 18515),
    "rc_pingpong_wr": Pair("ibv_rc_pingpong -g 1 -n 100 -N", 18515),
    "rc_pingpong_events": Pair("ibv_rc_pingpong -g 1 -n 100 -e", 18515),
    "uc_pingpong": Pair("ibv_uc_pingpong -g 1 -n 100", 18515),
    "ud_pingpong": Pair("ibv_ud_pingpong -g 1 -n 100", 18515),
    "srq_pingpong": Pair("ibv_srq_pingpong -g 1 -n 100", 18515),
    "rping": Pair(rping("-s"), 7174, rping("-c")),
    "ucmatose": Pair(f"ucmatose -b {ADDRESS}", 7471, f"ucmatose -s {ADDRESS}"),
    "udaddy": Pair(f"udaddy -b {ADDRESS}", 7174, f"udaddy -s {ADDRESS}"),
    "rstream": Pair(f"rstream -b {ADDRESS} -S 4096 -C 20 -I 2", 7471,
                    f"rstream -s {ADDRESS} -S 4096 -C 20 -I 2"),
    "ib_send_bw": perftest("ib_send_bw", "-x 1 -s 4096"),
    "ib_write_bw_cm": perftest("ib_write_bw", "-R -s 4096"),
    "ib_read_lat": perftest("ib_read_lat"),
    "ib_atomic_bw": perftest("ib_atomic_bw"),
    "fi_pingpong_msg": Pair("fi_pingpong -p verbs -e msg -I 10 -S 4096", 47592),
    "fi_pingpong_dgram": Pair("fi_pingpong -p verbs -e dgram -I 10 -S 512", 47592),
    "fi_pingpong_rxm": Pair("fi_pingpong -p 'verbs;ofi_rxm' -e rdm -I 10 -S 4096", 47592,
                            env={"FI_UNIVERSE_SIZE": 16}),
    "ucx_perftest": Pair(" ".join(ucx_perftest()) + " -d rxe0:1 -x rc_verbs -t am_lat -n 100 -w 10",
                         13337),
    "dtest": Pair("dtest -P rxe-cma -s -b 4096 -B 10", 15828,
                  f"dtest -P rxe-cma -h {ADDRESS} -b 4096 -B 10", DAPL),
    "open_mpi": Job(f"{MPIRUN} mpi_exchange", UCX),
}


def command(name):
    """The arguments that run a program of HEALTHY, to put after those of a tool."""
    return ["sh", "-c", HEALTHY[name].script()]
