# SPDX-License-Identifier: MIT
"""`record` and `report` on the host, with the stand-in adapter."""

import json
import os
import re
import shutil
import tempfile

import pytest

from harness import SOURCE, skip_under_sanitizers
from recording.helpers import (Report, await_completions, babeltrace, beside_modules, order,
                               record, start_steady, stream_of)


@pytest.fixture(scope="module")
def recorded(host, make_shared):
    directory = make_shared() / "trace"
    return directory, record(host, directory, "steady", input="3000\nfork\n", options=["--print"])


@pytest.fixture
def copy(recorded, shared):
    return shutil.copytree(recorded[0], shared / "copy")


def edit_metadata(directory, old, new):
    """Of the same length, as the metadata is in packets. Their headers hide a few matches."""
    metadata = stream_of(directory).with_name("metadata")
    assert len(old) == len(new) and old in metadata.read_bytes()
    metadata.write_bytes(metadata.read_bytes().replace(old, new))


def test_report_is_the_live_output(host, recorded):
    directory, live = recorded
    assert live.stderr.count("ibv_post_send(") == 3007
    assert host.run(["ibvtrace", "report", directory]).stdout_bytes == live.stderr_bytes


def test_babeltrace_shows_every_event_with_names(host, recorded):
    lines, counts = babeltrace(host, recorded[0])
    assert counts["ibv_post_send"] == counts["completion"] == 3007
    assert counts["enter_ibv_modify_qp"] == counts["ibv_modify_qp"] == 6
    assert counts["process"] == counts["process_exit"] == 2
    text = "\n".join(lines)
    assert re.search(r'ibv_post_send: .*opcode = \( "RDMA_WRITE".*send_flags = \( "SIGNALED"', text)
    assert re.search(r'completion: .*status = \( "SUCCESS"', text)
    assert 'attr_mask_names = "STATE|ACCESS_FLAGS|PKEY_INDEX|PORT"' in text
    assert 'gid = "fe80::200:0:0:2"' in text


@pytest.mark.parametrize("seed", [1, 2])
def test_random_records_survive_the_round_trip(host, shared, seed):
    program = beside_modules("round_trip", shared)
    assert int(host.run([program, shared / "trace", seed, 30]).stdout) > 30 * 400


def test_the_program_finds_nothing_of_lttng(host, shared):
    skip_under_sanitizers("ASan installs signal handlers")
    probe = ["bash", "-c", "ls /proc/self/fd; grep ^Sig[BIC] /proc/self/status; ulimit -n; "
             "env | grep -i lttng | grep -v ^PATH= | grep -v PWD= | grep -v ^LD_PRELOAD; exit 7"]
    traced = record(host, shared / "trace", *probe, check=False)
    assert (traced.returncode, traced.stdout) == (7, host.run(probe, check=False).stdout)
    assert "no process was traced" in traced.stderr


def test_a_trace_can_be_read_while_it_grows(host, shared):
    process, _ = start_steady(host, shared / "trace")
    order(process, "90")
    await_completions(host, shared / "trace", 100)
    assert "is still running" in Report(host, shared / "trace").stderr
    order(process, "1")
    process.close_stdin()
    assert process.wait() == 0
    assert babeltrace(host, shared / "trace")[1]["completion"] == 101


def test_odd_paths_work(host, shared):
    directory = shared / ("a b:c%d\n" + "x" * 200) / ("y" * 200)
    record(host, directory, "steady", input="1\n", env={"TMPDIR": str(directory.parent)})
    assert Report(host, f"{directory}/").counts["completion"] == 1


@pytest.mark.parametrize("arguments, message", [
    (["-o", "{shared}"], "the directory is not empty"),
    (["-o", "{shared}/file"], "Not a directory"),
    (["-o", "/proc/trace"], "cannot record into /proc/trace"),
    ([], "needs either -o DIR or --url URL"),
    (["--url", "what://ever"], "is not the URL of an lttng-relayd"),
])
def test_a_bad_destination_is_named_and_nothing_runs(host, shared, arguments, message):
    (shared / "file").write_text("mine")
    arguments = [argument.format(shared=shared) for argument in arguments]
    run = host.run(["ibvtrace", "record", *arguments, "--", "echo", "ran"], check=False)
    assert (run.returncode, run.stdout) == (125, "")
    assert message in run.stderr
    assert os.listdir(shared) == ["file"]


def test_a_missing_daemon_is_named(host, build, shared):
    run = host.run([build / "tracer/ibvtrace", "record", "-o", shared / "trace", "/bin/true"],
                   env={"PATH": "/nowhere"}, check=False)
    assert run.returncode == 125
    assert "cannot find lttng-sessiond: install lttng-tools" in run.stderr
    assert os.listdir(shared) == []


def test_a_missing_program_leaves_no_trace(host, shared):
    assert record(host, shared / "trace", "no-such-program", check=False).returncode == 127
    assert os.listdir(shared) == []


@pytest.mark.parametrize("source, message", [
    ("absent", "No such file or directory"), (".", "there is no trace in this directory")])
def test_report_names_a_bad_source(host, shared, source, message):
    run = host.run(["ibvtrace", "report", shared / source], check=False)
    assert (run.returncode, run.stdout) == (125, "")
    assert message in run.stderr


def test_a_trace_of_format_version_1_still_reads(host, shared):
    """`steady` made it, with 3 writes and a fork. Never make it anew: users have traces like it."""
    shutil.unpack_archive(SOURCE / "tests/recording/fixtures/format-1.tar.xz", shared)
    expected = [json.loads(line) for line in (shared / "expected.jsonl").read_text().splitlines()]
    report = Report(host, "-e", "all", shared / "trace")
    events = {line["event"] for line in expected}
    found = [line for line in report.lines if line["event"] in events]
    assert report.stderr == "" and report.counts["completion"] == 10
    assert len(found) == len(expected)
    for line, old in zip(found, expected):
        assert {key: line.get(key) for key in old} == old


def test_an_unknown_version_is_refused(host, copy):
    edit_metadata(copy, b"ibvtrace:format:1", b"ibvtrace:format:7")
    run = host.run(["ibvtrace", "report", copy], check=False)
    assert (run.returncode, run.stdout) == (125, "")
    assert "reads traces of format version 1, but this one has version 7" in run.stderr


def test_unknown_fields_and_events_are_passed_over(host, copy):
    edit_metadata(copy, b" _remote_addr;", b" _added_later;")
    edit_metadata(copy, b'"ibvtrace:ibv_query_port"', b'"ibvtrace:ibv_added_late"')
    report = Report(host, copy)
    assert [(post["wr_id"], post["remote_addr"]) for post in report.of("ibv_post_send")[:2]] == \
        [("0x0", "0x0"), ("0x1", "0x0")]
    assert "left out 2 events that only a later release knows" in report.stderr
    assert not report.of("lost")


def test_a_trace_cut_in_mid_packet_gives_what_it_has(host, recorded, copy):
    os.truncate(stream_of(copy), stream_of(copy).stat().st_size - 5000)
    report = Report(host, "-e", "all", copy)
    total = sum(babeltrace(host, recorded[0])[1].values()) - 2
    missing = sum(line["count"] for line in report.of("lost"))
    assert f"cut short: {missing} of its {total} records are missing" in report.stderr
    assert 0 < report.counts["completion"] < 3007
    assert report.alarms() == ["incomplete"]


def test_a_recording_with_no_event_written_yet_is_not_taken_for_whole(host, copy):
    os.truncate(stream_of(copy), 0)
    next(copy.rglob("records")).write_text("0\n")
    report = Report(host, copy)
    assert "cut short after 0 records" in report.stderr and "still running" in report.stderr


@pytest.mark.parametrize("name", ["metadata", "ibvtrace-record_0"])
@pytest.mark.parametrize("moment", ["bt_graph_create", "bt_graph_run_once"])
def test_a_packet_begun_as_the_trace_is_opened_is_no_damage(host, shared, copy, name, moment):
    next(copy.rglob("records")).write_text("0\n")
    file = stream_of(copy).with_name(name)
    size = file.stat().st_size
    steps = ["set breakpoint pending on", f"tbreak {moment}",
             f"run report --json -e completion {copy} >{shared}/out 2>{shared}/err",
             f"shell head -c 200 {file} >> {file}", "continue"]
    host.run(["gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), "ibvtrace"],
             env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert file.stat().st_size == size + 200
    assert "damaged" not in (shared / "err").read_text()
    assert (shared / "out").read_text().count('"completion"') == 3007


def test_a_report_that_is_cut_off_leaves_no_copy_of_a_running_recording(host, copy):
    next(copy.rglob("records")).write_text("0\n")
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        assert host.run(f"ibvtrace report {copy} | head -n 1", env={"TMPDIR": scratch}).stdout
        assert os.listdir(scratch) == []


def test_a_damaged_trace_gives_what_comes_before(host, copy):
    with stream_of(copy).open("r+b") as stream:
        stream.seek(stream_of(copy).stat().st_size // 2 | 2048)
        stream.write(b"\xfe" * 1000)
    report = Report(host, copy)
    assert "the trace is damaged after" in report.stderr
    assert report.counts["completion"] > 1000 and report.of("lost")


def test_metadata_cut_short_is_refused(host, copy):
    os.truncate(stream_of(copy).with_name("metadata"), 3000)
    run = host.run(["ibvtrace", "report", copy], check=False)
    assert run.returncode == 125 and "its metadata is damaged or cut short" in run.stderr


def test_links_in_a_circle_and_directories_too_deep(host, shared, recorded):
    for name, target in (("run", recorded[0]), ("latest", "run"), ("a", "."), ("b", "."),
                         ("dangling", "absent")):
        (shared / name).symlink_to(target)
    too_deep = shared.joinpath(*"d" * 17)
    too_deep.mkdir(parents=True)
    report = Report(host, shared)
    assert report.counts == Report(host, recorded[0]).counts
    assert report.stderr == (f"ibvtrace: {too_deep}: not searched, as it is over 16 "
                             "directories deep\n")


def test_a_trace_named_twice_is_read_once(host, recorded):
    assert Report(host, recorded[0], *recorded[0].iterdir()).counts["completion"] == 3007


def test_progress_shows_on_a_terminal_only(host, recorded):
    # Its output is held up for longer than it takes progress to appear.
    slow_reader = "(head -c1; sleep 0.7; cat) > /dev/null"
    command = f"ibvtrace report -o /dev/stdout {recorded[0]} | {slow_reader}"
    assert re.search(r"reading: \d+% of \d+ records\r", host.run(command, terminal=(24, 80)).stdout)
    assert host.run(command).stderr == ""


def rank_of_five(rank):
    return {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "5"}


def test_ranks_share_a_directory_and_missing_ones_are_named(host, shared):
    ranks = [host.start(["ibvtrace", "record", "-o", shared / "job", "steady"],
                        input=f"{1000 * (rank + 1)}\n", env=rank_of_five(rank)) for rank in (0, 2)]
    assert [rank.wait() for rank in ranks] == [0, 0]
    assert sorted(name.split(".")[0] for name in os.listdir(shared / "job")) == ["rank-0", "rank-2"]

    report = Report(host, shared / "job")
    assert "there is no trace of ranks 1, 3-4" in report.stderr
    assert sorted(process["rank"] for process in report.of("process")) == [0, 2]
    assert report.counts["completion"] == 4000
    times = [line["time"] for line in report.lines]
    assert times == sorted(times)

    again = record(host, shared / "job", "true", env=rank_of_five(2), check=False)
    assert again.returncode == 125 and "the directory is not empty" in again.stderr


def test_mpirun_records_four_ranks_into_one_directory(host, shared):
    host.run(["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", 4, "ibvtrace", "record",
              "-o", shared / "job", "sh", "-c", "echo 100 | steady"], input="")
    report = Report(host, shared / "job")
    assert sorted(process["rank"] for process in report.of("process")) == [0, 1, 2, 3]
    assert report.counts["completion"] == 400 and report.stderr == ""
