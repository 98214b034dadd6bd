# SPDX-License-Identifier: MIT
"""rdmalab's command line."""

import argparse
import os
import sys
from pathlib import Path

from .adapter.devices import MAX_DEVICES, MODELS, Adapters
from .adapter.launch import execute
from .errors import note
from .kernel import DEFAULT_VERSION, is_version
from .machine import MAX_SHARES, Options, boot
from .relay import Relay, exit_like, our_command

DESCRIPTION = """\
Run CMD, or a shell, as root in a throw-away QEMU guest that has the host's
files and Soft-RoCE devices, and no outside network. Exit as CMD does.
With --adapter, run it natively instead, on a software ConnectX or EFA.
"""
EPILOG = """\
devices:
  rxe0         192.0.2.1, GID index 1 (with two hosts, the second has 192.0.2.2)
  rxea, rxeb   198.51.100.1 and .2, on the veth pair va and vb (one host only)

examples:
  rdmalab ibv_devinfo -d rxe0
  rdmalab --share . -- sh -c 'rdma link > links.txt'
  rdmalab --hosts 2 -- labsh lab2 rdma link
  rdmalab --adapter mlx5 ucx_info -d
"""
MAX_CLOCK_OFFSET = 10**9
GUEST_OPTIONS = ("kernel", "share", "hosts", "clock_offset", "accel")
ADAPTER_OPTIONS = ("devices", "subnets", "roce")


def _kernel(text: str) -> str:
    if not is_version(text) and not os.path.isfile(text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a version such as 6.1 nor a file")
    return text


def _share(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory")
    directory = Path(text).resolve()
    if (directory in map(Path, ("/", "/etc", "/run", "/dev"))
            or directory.parts[1] in ("proc", "sys")):
        raise argparse.ArgumentTypeError(f"the guest needs a {directory} of its own")
    return directory


def _integer(text: str) -> int:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _offset(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = _integer(text)
    if not abs(seconds) <= MAX_CLOCK_OFFSET:
        raise argparse.ArgumentTypeError(f"{text} is not within {MAX_CLOCK_OFFSET} seconds")
    return seconds


def _parser(version: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rdmalab", usage="rdmalab [OPTIONS] [--] [CMD...]", description=DESCRIPTION,
        epilog=EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    add = parser.add_argument
    add("--version", action="version", version=f"rdmalab (rdmascope) {version}")
    add("--kernel", metavar="VERSION", type=_kernel, default=DEFAULT_VERSION,
        help=f"Debian's {DEFAULT_VERSION} (the default) or 6.1, or the path of an image")
    add("--share", metavar="DIR", type=_share, action="append", default=[],
        help="let the guest write to DIR, and see the host's changes in it at once; repeatable")
    add("--hosts", metavar="N", type=_integer, choices=(1, 2), default=1,
        help="with 2, boot lab1 and lab2 on a private link; CMD runs on lab1 and reaches lab2 "
             "with labsh")
    add("--clock-offset", metavar="SECONDS", type=_offset, default=0,
        help="set lab2's clock ahead, or behind if negative")
    add("--accel", choices=("auto", "kvm", "tcg"), default="auto",
        help="KVM or emulation (default: KVM if it works)")
    add("--adapter", choices=MODELS, help="boot no guest: run natively on this software adapter")
    add("--devices", metavar="N", type=_integer, choices=range(1, MAX_DEVICES + 1), default=1,
        help=f"with --adapter, provide N devices, up to {MAX_DEVICES}")
    add("--subnets", metavar="N", type=_integer, choices=range(1, MAX_DEVICES + 1), default=1,
        help="with --adapter mlx5, deal the devices in turn to N subnets with no route between")
    add("--roce", action="store_true",
        help="with --adapter mlx5, make the ports Ethernet instead of InfiniBand")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _check_combination(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    for name in GUEST_OPTIONS if args.adapter else ADAPTER_OPTIONS:
        if getattr(args, name) != parser.get_default(name):
            parser.error(f"--{name.replace('_', '-')} " + (
                "is for a guest, and --adapter boots none" if args.adapter else "needs --adapter"))
    if args.adapter != "mlx5" and (args.roce or args.subnets > 1):
        parser.error("--roce and --subnets need --adapter mlx5")
    if args.subnets > args.devices:
        parser.error(f"--subnets {args.subnets} needs --devices {args.subnets} or more")
    if args.clock_offset and args.hosts != 2:
        parser.error("--clock-offset needs --hosts 2")
    if len(args.share) > MAX_SHARES:
        parser.error(f"at most {MAX_SHARES} directories can be shared")


def parse(arguments: list[str], version: str) -> tuple[Options | Adapters, list[str]]:
    parser = _parser(version)
    args = parser.parse_args(arguments)
    _check_combination(parser, args)
    argv = args.command[1:] if args.command[:1] == ["--"] else args.command
    if args.adapter:
        return Adapters(args.adapter, args.devices, args.subnets, args.roce), argv
    return Options(args.kernel, args.accel, args.hosts, args.clock_offset, args.share), argv


def _shell() -> list[str]:
    return [os.environ.get("SHELL") or "bash"]


def run(options: Options | Adapters, argv: list[str], libraries: Path) -> int:
    if isinstance(options, Adapters):
        execute(options, libraries, argv or _shell())
    command = our_command(argv or _shell())
    interactive = command.terminal and not argv
    if interactive:
        note("booting; leave the shell to throw the guest away")
    with boot(options) as guests:
        return Relay(guests[0].client, command).run()


def main(version: str, libraries: Path) -> None:
    options, argv = parse(sys.argv[1:], version)
    exit_like(lambda: run(options, argv, libraries))
