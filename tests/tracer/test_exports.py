# SPDX-License-Identifier: MIT
"""Each function of the installed libraries is traced, or is listed here with the reason why not.

PKG_CONFIG_PATH selects another rdma-core to compare with.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE
from tracer.helpers import PRELOAD

UNTRACED = {
    "converts or names a value, and touches no object": r"""
        ibv_\w+_str | rdma_event_str | umad_\w+_str | ibv_rate_to_\w+ | \w+_to_ibv_rate
        | ibv_inc_rkey | ibv_is_qpt_supported | ibv_flow_label_to_udp_sport
        | ibv_qp_to_qp_ex | ibv_cq_ex_to_cq | rdma_seterrno | verbs_get_ctx""",
    "is private to rdma-core's own libraries": r"""
        ibv_copy_\w+_kern | ibv_cmd_\w+ | ibv_get_sysfs_path | ibv_read_sysfs_file
        | ibv_register_driver | ibv_do(nt)?fork_range""",
    "reads a member of a struct": r"rdma_get_(local|peer)_addr",
    "reads the current completion, whose own line has the fields": r"ibv_wc_read_\w+",
    "is polled in a loop, and would fill the trace": r"ibv_read_(err_)?comp_cntr",
    "only makes traced calls": r"""
        rdma_(reg_(msgs|read|write) | dereg_mr | post_\w+ | get_(send|recv)_comp)
        | __ibv_reg_mr(_iova)? | ___ibv_query_port | __ibv_get_device_list""",
    "is shown as the requests and completions that it makes": r"""
        ibv_wr_\w+ | ibv_poll_cq | ibv_(start|next|end)_poll""",
    "reads sysfs, and sends no MAD": r"""
        umad_(init | done | get_(ca\w* | port | issm_path | smi_gsi_\w+) | release_(ca|port)
              | (free|sort)_ca_device_list)""",
    "reads or fills a buffer, whose header umad_send and umad_recv show": r"""
        umad_(get_(mad|mad_addr|pkey|fd) | set_\w+ | size | status | (addr_)?dump | debug)""",
    "only asks the vendor's library or device something": r"""
        mlx5dv_(is_supported | query_\w+ | get_\w+ | devx_query_eqn | \w+_qp_ex)
        | _mlx5dv_(query_port | get_export_sizes | mkey_check)
        | efadv_(query_(ah|device|mr) | get_\w+ | \w+_from_ibv_\w+)""",
    "steers packets, or sets up encryption, pacing or scheduling, and moves no request": r"""
        mlx5dv_(dr_\w+ | dump_dr_\w+ | (create|destroy)_(flow_\w+ | steering_anchor)
                | devx_(wq|ind_tbl)_\w+ | crypto_\w+ | dek_\w+ | pp_\w+ | sched_\w+
                | map_ah_to_qp | set_context_attr)""",
    "delivers the firmware's events and answers, whose effects show in completions": r"""
        mlx5dv_(devx_((create|destroy)_(cmd_comp | event_channel | eq) | (alloc|free)_msi_vector
                      | subscribe_\w+ | get_\w+ | obj_query_async | (cq|srq)_query)
                | vfio_\w+) | efadv_create_comp_cntr""",
    "hands out or shares a page, a number or a handle that no record names": r"""
        mlx5dv_((alloc|free)_var | var_\w+ | devx_free_uar | devx_uar_\w+ | dm_map_op_addr
                | devx_(obj|umem)_(export | import | unimport) | reserved_qpn_\w+)""",
    "is shown as the firmware command that it sends": r"""
        mlx5dv_(destroy_mkey | modify_qp_\w+ | dci_stream_id_reset)""",
    "turns posted requests into NOPs, which still complete": r"mlx5dv_qp_cancel_posted_send_wrs",
}
HEADERS = {"libibverbs": ["infiniband/verbs.h"],
           "librdmacm": ["rdma/rdma_cma.h", "rdma/rdma_verbs.h"]}
SCHEMA = "".join(path.read_text() for path in (SOURCE / "lib/ibvtrace/schema").glob("*.def"))
EVENTS = set(re.findall(r"^(?:CALL|LIKE|EVENT)\(\d+, (\w+),", SCHEMA, re.MULTILINE))


def directory(package, variable):
    return Path(subprocess.check_output(["pkg-config", f"--variable={variable}", package],
                                        text=True).strip())


def exports(path, at="@@"):
    """Each public function, with its default version unless `at` says otherwise."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    return {name: version for name, version in re.findall(rf" T (\w+){at}(\S+)", listing)
            if "PRIVATE" not in version}


def installed(package):
    return exports(directory(package, "libdir") / f"{package}.so")


def inline_calls(package):
    text = "".join((directory(package, "includedir") / name).read_text()
                   for name in HEADERS[package])
    return set(re.findall(r"static inline\s[^(;]*?(\w+)\s*\(", text))


def has_reason(name):
    return any(re.fullmatch(pattern, name, re.VERBOSE) for pattern in UNTRACED.values())


@pytest.mark.parametrize("package", ["libibverbs", "librdmacm", "libibumad", "libmlx5", "libefa"])
def test_each_export_is_traced_or_has_a_reason(package):
    hooks = exports(PRELOAD, "@@?")
    functions = installed(package)
    assert len(functions) > (5 if package == "libefa" else 30)
    assert [name for name in functions if (name in hooks) == has_reason(name)] == []


@pytest.mark.parametrize("library", ["libmlx5", "libefa"])
def test_each_export_of_a_newer_vendor_library_is_traced_or_has_a_reason(library):
    if not os.environ.get("RDMASCOPE_UCX"):
        pytest.skip("RDMASCOPE_UCX is not set")
    hooks = exports(PRELOAD, "@@?")
    functions = exports(f"{os.environ['RDMASCOPE_UCX']}/lib/{library}.so")
    assert functions.keys() > installed(library).keys()
    assert [name for name in functions if (name in hooks) == has_reason(name)] == []
    assert [name for name in functions if hooks.get(name, functions[name]) != functions[name]] == []


@pytest.mark.parametrize("package", ["libibverbs", "librdmacm", "libibumad", "libmlx4", "libmlx5",
                                     "libefa"])
def test_hooks_have_the_librarys_versions(package):
    hooks = exports(PRELOAD, "@@?")
    hooked = {name: version for name, version in installed(package).items() if name in hooks}
    assert hooked and hooked == {name: hooks[name] for name in hooked}


@pytest.mark.parametrize("package", HEADERS)
def test_each_inline_call_is_traced_or_has_a_reason(package):
    calls = inline_calls(package)
    assert len(calls) > 10
    assert [name for name in calls if name not in EVENTS and not has_reason(name)] == []


@pytest.mark.parametrize("package, header", [("libibverbs", "verbs.h"), ("libmlx5", "mlx5dv.h"),
                                             ("libefa", "efadv.h")])
def test_each_builder_is_hooked(package, header):
    """But for those that only add a key's layout, or a hint, to a request that another began."""
    text = (directory(package, "includedir") / "infiniband" / header).read_text()
    hooks = subprocess.check_output(["nm", PRELOAD], text=True)
    builders = re.findall(r"\(\*(wr_(?!set_mkey_|set_processing_hints)\w+)\)", text)
    assert builders or package == "libefa"
    assert [name for name in builders if f" t {name}\n" not in hooks] == []


def test_the_preload_exports_nothing_but_hooks():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", PRELOAD], text=True)
    names = {name.lstrip("_") for name in re.findall(r" [^A] (\w+)", listing)}
    starting = {name for name in names if re.fullmatch(r"exec\w+|posix_spawnp?|system|popen", name)}
    following = {f"ucp_worker_{name}" for name in ("create", "destroy", "progress", "arm")}
    following |= {"ucs_arbiter_dispatch_nonempty"}
    waiting = {"wait", "wait4", "waitid", "waitpid"}
    assert names - EVENTS - starting - following - waiting == {"dlsym", "dlvsym", "abort", "exit"}


def test_each_traced_call_has_a_predicted_line():
    """But for those that neither rdma-core 44 nor the stand-in can make."""
    programs = "".join(path.read_text()
                       for path in (SOURCE / "tests/tracer/programs").glob("predict_*.c"))
    predicted = set(re.findall(r'(?:predict\(\s*" *|TRANSFER\()(\w+)', programs))
    newer = re.findall(r"(?:NEWER_HOOK\([^,]+, |COUNTER_CHANGE\()_*(\w+)", "".join(
        path.read_text() for path in (SOURCE / "lib/ibvtrace/preload").rglob("*.c")))
    calls = {name for name in EVENTS if re.match(r"ibv_|rdma_|umad_|r[a-z]+$", name)}
    assert calls - predicted - set(newer) == set()
