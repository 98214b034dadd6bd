# SPDX-License-Identifier: MIT
"""Other drivers' sysfs trees, mounted over that of a Soft-RoCE port."""

import pytest

from rdmatop.helpers import Watch

# Each has the files of a port; what rdmatop should read as its link rate, sent packets and sent
# bytes; and the class of some counters.
VENDORS = {
    "mlx5": ({
        "rate": "400 Gb/sec (4X NDR)",
        "counters/port_xmit_packets": 10, "counters/port_rcv_packets": 20,
        "counters/port_xmit_data": 2 ** 60, "counters/port_rcv_data": 400,
        "counters/port_xmit_wait": 1, "counters/symbol_error": 0,
        "hw_counters/lifespan": 12, "hw_counters/np_cnp_sent": 2, "hw_counters/out_of_buffer": 3,
        "hw_counters/local_ack_timeout_err": 4, "hw_counters/rx_write_requests": 5,
    }, (400e9, 10, 2 ** 62), {
        "port_xmit_wait": "congestion", "np_cnp_sent": "congestion", "symbol_error": "error",
        "out_of_buffer": "error", "local_ack_timeout_err": "retransmission",
        "rx_write_requests": "other", "lifespan": None,
    }),
    "bnxt_re": ({
        "rate": "2.5 Gb/sec (1X SDR)",
        "hw_counters/tx_pkts": 10, "hw_counters/tx_bytes": 1000, "hw_counters/active_qps": 3,
        "hw_counters/to_retransmits": 1, "hw_counters/max_retry_exceeded": 0,
        "hw_counters/rx_ecn_marked_pkts": 0, "hw_counters/res_invalid_dup_rkey": 0,
    }, (2.5e9, 10, 1000), {
        "to_retransmits": "retransmission", "max_retry_exceeded": "error", "active_qps": "other",
        "rx_ecn_marked_pkts": "congestion", "res_invalid_dup_rkey": "error",
    }),
    "efa": ({
        "rate": "100 Gb/sec (4X EDR)",
        "counters/port_xmit_data": "N/A (no PMA)", "counters/port_xmit_packets": "N/A (no PMA)",
        "hw_counters/tx_pkts": 7, "hw_counters/tx_bytes": 700, "hw_counters/rx_drops": 1,
    }, (100e9, 7, 700), {"rx_drops": "error", "port_xmit_data": None}),
    "irdma": ({
        "rate": "100 Gb/sec (4X EDR)",
        "hw_counters/ip4OutPkts": 7, "hw_counters/ip6OutPkts": 2, "hw_counters/ip4OutMcastPkts": 1,
        "hw_counters/ip4OutOctets": 700, "hw_counters/ip6OutOctets": 200,
        "hw_counters/RetransSegs": 1, "hw_counters/RxECNMrkd": 0, "hw_counters/ip4OutNoRoutes": 0,
    }, (100e9, 9, 900), {
        "RetransSegs": "retransmission", "RxECNMrkd": "congestion", "ip4OutNoRoutes": "error",
    }),
    "odd": ({
        "rate": "invalid", "counters/port_xmit_packets": "", "counters/port_xmit_data": -1,
        "hw_counters/tx_bytes": "9" * 30, "hw_counters/directory/inner": 1,
        "hw_counters/" + "x" * 200: 1, 'hw_counters/"\x1b_err': 1,
    }, (None, None, None), {"tx_bytes": None, "directory": None, '"\x1b_err': "error"}),
    "hidden": ({}, (None, None, None), {}),
}


def write(directory, name, value):
    (directory / name).parent.mkdir(exist_ok=True, parents=True)
    (directory / "new").write_text(f"{value}\n")
    (directory / "new").rename(directory / name)


def watch_tree(lab, directory, files):
    for name, value in files.items():
        write(directory, name, value)
    mount = f'mount --bind {directory} /sys/class/infiniband/rxe0/ports/1 && exec "$@"'
    return Watch(lab, "--device", "rxe0", prefix=["unshare", "--mount", "sh", "-c", mount, "sh"])


def port_of(snapshot):
    return snapshot["devices"][0]["ports"][0]


@pytest.mark.parametrize("vendor", VENDORS)
def test_counters_of(lab, shared, vendor):
    files, totals, classes = VENDORS[vendor]
    port = port_of(watch_tree(lab, shared, files).samples()[0])
    assert (port["link_bits_per_second"], port["tx_packets"], port["tx_bytes"]) == totals
    found = {counter["name"]: counter["class"] for counter in port["counters"]}
    assert {name: found.get(name) for name in classes} == classes


def test_a_counter_that_is_reset_has_no_rate(lab, shared):
    watch = watch_tree(lab, shared, {"counters/port_xmit_data": 1000})

    def change_to(words):
        write(shared, "counters/port_xmit_data", words)
        watch.when(lambda snapshot: port_of(snapshot)["tx_bytes"] == 4 * words)
        return next(s for s in watch.samples() if port_of(s)["tx_bytes"] == 4 * words)

    grown = change_to(1500)
    assert port_of(grown)["tx_bytes_per_second"] * grown["counters_interval"] \
        == pytest.approx(2000, abs=1)
    assert port_of(change_to(7))["tx_bytes_per_second"] is None
