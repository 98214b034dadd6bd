# SPDX-License-Identifier: MIT
"""Whom objects belong to, and what is said about that process."""

from rdmatop.helpers import Holder, Watch, metric, metrics, owner, sample

KINDS = ("qps", "mrs", "cqs", "pds", "srqs", "contexts")
CONTAINER = "0123456789ab" + "c" * 52


def counts(entry):
    return [len(entry[kind]) for kind in KINDS]


def unknown_owner(snapshot):
    (entry,) = [entry for entry in snapshot["processes"] if entry["owner"] == "unknown"]
    return entry


def test_owner_is_the_process_whichever_thread_made_the_object(any_lab):
    by_live_thread = Holder(any_lab, "worker qps 2", "worker mrs 3 4096", "worker srq")
    through_pd = Holder(any_lab, "open", "thread qps 2", "thread mrs 3 4096", "thread srq")
    through_sibling = Holder(any_lab, "thread qps 2", "thread srq", "mrs 3 4096")
    snapshot = sample(any_lab, user="lab")
    for holder in (by_live_thread, through_pd, through_sibling):
        assert counts(owner(snapshot, holder.pid)) == [2, 3, 1, 1, 1, 1]
    assert "unknown" not in [entry["owner"] for entry in snapshot["processes"]]


def test_owner_that_nothing_tells_is_unknown(lab):
    parent = Holder(lab, "qps 2")
    watch = Watch(lab)
    assert len(owner(watch.fresh(), parent.pid)["qps"]) == 2

    parent.begin("fork")
    lab.wait_for(f"! test -e /proc/{parent.pid}")
    entry = unknown_owner(watch.fresh())
    assert counts(entry) == [2, 0, 1, 1, 0, 1]
    assert (entry["pid"], entry["user"], entry["memlock_limit"]) == (None, None, None)


def test_other_pid_namespace_and_hidden_proc(lab):
    holder = Holder(lab, "qps 1")
    inside = Watch(lab, prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    assert len(unknown_owner(inside.samples()[0])["qps"]) == 1

    hide = ('mount -t proc -o hidepid=2 proc /proc && '
            'exec setpriv --reuid=1 --regid=1 --clear-groups "$@"')
    hidden = Watch(lab, prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
    entry = owner(hidden.samples()[0], holder.pid)
    assert (len(entry["qps"]), entry["comm"], entry["user"]) == (1, None, None)


def test_memory_against_the_limit_and_growth(lab):
    limit = ["prlimit", f"--memlock={4 << 20}"]
    holder = Holder(lab, f"mrs 1 {1 << 20}", prefix=limit, user="lab")
    exempt = Holder(lab, "open", prefix=limit)
    watch = Watch(lab)
    holder.obey(f"mrs 2 {1 << 20}")
    holder.obey("qps 5")

    snapshot = watch.fresh()
    entry = owner(snapshot, holder.pid)
    assert (entry["registered_bytes"], entry["pinned_bytes"]) == (3 << 20, 3 << 20)
    assert (entry["memlock_limit"], entry["memlock_exempt"]) == (4 << 20, False)
    assert {key: grown for key, grown in entry["growth"].items() if grown} \
        == {"mrs": 2, "qps": 5, "registered_bytes": 2 << 20}
    assert owner(snapshot, exempt.pid)["memlock_exempt"]

    rows = lab.run("rdmatop -b -n 1").stdout.splitlines()
    titles = next(row for row in rows if "COMMAND" in row).split()
    row = dict(zip(titles, next(row for row in rows if "res_holder rxe0 mrs" in row).split()))
    assert [row[title] for title in ("USER", "QP", "MR", "REG", "LIMIT", "LIM%", "SQ/s")] \
        == ["lab", "5", "3", "3.00M", "4.00M", "75%", "-"]


def test_container(lab):
    holder = Holder(lab, "open")
    group = f"/tmp/cgroup/docker-{CONTAINER}.scope"
    lab.run(["unshare", "--mount", "sh", "-c",
             f"mkdir -p /tmp/cgroup && mount -t cgroup2 none /tmp/cgroup && mkdir -p {group} && "
             f"echo {holder.pid} > {group}/cgroup.procs"])
    assert owner(sample(lab), holder.pid)["container"] == "docker:0123456789ab"


def test_control_characters_in_a_name_stay_text(lab):
    name = 'a) \x1b[2J\n"\\\x9b'
    holder = Holder(lab, "open", f"name {name}")
    shown = r'a) \x1b[2J\n"\\\xc2\x9b'
    outputs = {form: lab.run(["rdmatop", form, "-n", 1]).stdout
               for form in ("--json", "-b", "--prometheus")}
    assert not set("\x1b\x9b") & set("".join(outputs.values()))
    assert owner(sample(lab), holder.pid)["comm"] == name
    assert shown in outputs["-b"]
    assert metric(metrics(outputs["--prometheus"]), "rdma_process_info", comm=shown) == [1]


def test_filters(lab):
    first = Holder(lab, "worker qps 1")
    second = Holder(lab, "qps 1", device="rxea")
    thread = max(map(int, lab.run(f"ls /proc/{first.pid}/task").stdout.split()))
    assert [entry["pid"] for entry in sample(lab, "-p", hex(thread))["processes"]] == [first.pid]

    snapshot = sample(lab, "--device", "rxea")
    assert [device["name"] for device in snapshot["devices"]] == ["rxea"]
    assert [entry["pid"] for entry in snapshot["processes"]] == [second.pid, None]
    assert [qp["device"] for qp in owner(snapshot, None)["qps"]] == ["rxea"]
