# SPDX-License-Identifier: MIT
"""However a program reaches the verbs, its calls are seen once and go to the right library."""

import re
import shutil

import pytest

from tracer.helpers import LEAKS_ALLOWED, ON_STANDIN, PRELOAD, PROGRAMS, trace

PLUGIN = PROGRAMS / "libplugin.so"
BUNDLED = PROGRAMS / "libplugin_bundled.so"


@pytest.mark.parametrize("how", ["dlsym", "dlvsym"])
def test_a_library_loaded_by_hand(mlx5, shared, how):
    events = trace(mlx5, shared, "by_hand", how, "libibverbs.so.1")
    for name in ("ibv_open_device", "ibv_create_qp", "ibv_modify_qp", "ibv_destroy_qp"):
        assert [event["failed"] for event in events.named(name)] == [False]
    assert len(events.named("ibv_post_recv", wr_id="0x7")) == 1


def test_the_first_abi(lab, shared):
    events = trace(lab, shared, "old_abi", env=LEAKS_ALLOWED)
    for name in ("ibv_open_device", "ibv_alloc_pd", "ibv_dealloc_pd", "ibv_close_device"):
        assert events.counts[name] == 1


def test_a_local_plugin(mlx5, shared):
    events = trace(mlx5, shared, "by_hand", "plugins", PLUGIN, options=["-k"])
    assert events.counts["ibv_post_send"] == events.counts["completion"] == 3
    assert "plugin_run" in str(events.named("ibv_destroy_qp"))


def test_two_copies_of_the_library(host, shared):
    events = trace(host, shared, "by_hand", "plugins", PLUGIN, BUNDLED, PLUGIN, BUNDLED,
                   env=ON_STANDIN)
    assert events.process.stdout.split() == ["0x100", "0x100", "0x200", "0x200"]
    assert events.counts["ibv_reg_mr"] == 4
    assert events.counts["ibv_post_send"] == events.counts["completion"] == 12


def test_lookups_give_what_they_would_untraced(mlx5, shared):
    command = ["by_hand", "lookups", PLUGIN]
    expected = mlx5.run(command, env=LEAKS_ALLOWED).stdout
    assert "found" in expected and "missing" in expected
    assert trace(mlx5, shared, *command).process.stdout == expected


def test_another_librarys_rread_is_left_alone(host):
    run = host.run(["ibvtrace", "--", "same_names"])
    assert run.stdout == "3 mine mine\n" and "rread" not in run.stderr


def test_ctypes(host, shared):
    script = "import ctypes; ctypes.CDLL('libibverbs.so.1').ibv_fork_init()"
    assert trace(host, shared, "/usr/bin/python3", "-c", script).counts["ibv_fork_init"] == 1


def test_a_program_built_with_asan(mlx5, shared):
    assert trace(mlx5, shared, "unruly_asan", "threads", 10).counts["completion"] == 40


def test_two_copies_of_the_preload(mlx5, shared):
    other = shutil.copy(PRELOAD, shared / "libother.so")
    run = mlx5.run(["ibvtrace", "flight", "unruly", "threads"],
                   env=LEAKS_ALLOWED | {"LD_PRELOAD": other})
    assert run.stderr == ""


def test_the_preload_needs_only_the_c_library(host):
    needed = host.run(f"objdump -p {PRELOAD} | awk '/NEEDED/ {{ print $2 }}'").stdout
    ignored = "ld-|.*san|libgcc_s" if "asan" in needed else "ld-"
    assert {name for name in needed.split() if not re.match(ignored, name)} == {"libc.so.6"}


def test_a_static_program_is_named_and_still_runs(host):
    run = host.run(["ibvtrace", "--", "no_rdma_static"], check=False)
    assert run.returncode == 7
    assert "statically linked" in run.stderr


def test_a_setuid_program_is_named_and_still_runs(lab):
    lab.run(f"install -m 4755 {PROGRAMS}/no_rdma /setuid")
    run = lab.run(["ibvtrace", "/setuid"], user="lab", check=False)
    assert run.returncode == 7
    assert "/setuid is setuid" in run.stderr
