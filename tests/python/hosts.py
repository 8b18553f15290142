"""Several hosts on one Linux machine, joined by a switch that can delay, drop and cut traffic.

A host has its own network, processes and name, and shares the files. Its interfaces are TUN devices
that this process serves, and it has no other route, so no packet can leave the hosts. The switch
does the work of `tc netem`, which many kernels lack.
"""

import functools
import itertools
import os
import pickle
import random
import select
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_UNSHARE = "unshare --net --uts --pid --fork --kill-child --mount-proc".split()  # noqa: SIM905
_OPEN_DEVICE = """
import fcntl, os, socket, struct, sys
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000
device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", sys.argv[1].encode(), IFF_TUN | IFF_NO_PI))
socket.send_fds(socket.socket(fileno=0), [b"."], [device])
"""
_CALL = """
import pathlib, pickle, sys
path = pathlib.Path(sys.argv[1])
try:
    outcome = pickle.loads(path.read_bytes())()
except Exception as error:
    import traceback
    traceback.print_exc()
    outcome = RuntimeError(f"{type(error).__name__}: {error}")
path.write_bytes(pickle.dumps(outcome))
path.rename(f"{path}.done")
"""


@functools.cache
def why_no_hosts():
    """None if this process may make hosts."""
    try:
        with tempfile.TemporaryDirectory() as folder, Network(folder) as network:
            network.add_host()
    except (OSError, subprocess.SubprocessError) as error:
        return f"network namespaces need Linux, root, iproute2 and /dev/net/tun: {error}"
    return None


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)


class _Port(NamedTuple):
    host: "Host"
    net: int
    device: int
    outer: bytes  # the address that the others see
    inner: bytes


class Network:
    """`delay` is in seconds each way, and `loss` a share of the packets. Both may be changed."""

    def __init__(self, folder, delay=0.0, loss=0.0, mtu=1500):
        self.folder, self.delay, self.loss, self.mtu = Path(folder), delay, loss, mtu
        self.hosts = []
        self.bytes_by_net = Counter()
        self.packets_lost = 0
        self.names = self.folder / "hosts"
        self.names.write_text("127.0.0.1 localhost\n")
        self._ports = {}  # by device
        self._by_address = {}
        self._cuts = set()
        self._is_open = True
        self._switch = threading.Thread(target=self._forward, daemon=True)

    def __enter__(self):
        self._switch.start()
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._switch.join()
        for host in self.hosts:
            host.kill()
        for device in self._ports:
            os.close(device)

    def add_host(self, nets=(0,), behind_nat=False):
        """It gets an interface `eth<net>` on each of `nets`, and its name stands for the first."""
        number = len(self.hosts)
        self.hosts.append(host := Host(self, f"host{number}"))
        for net in nets:
            outer = bytes([10, net + 1, 10, number + 11])
            # With its halves swapped, an address leaves a packet's checksums as they are.
            inner = outer[2:] + outer[:2] if behind_nat else outer
            device = host.add_interface(f"eth{net}", inner, outer[:3] + b"\0")
            port = self._by_address[outer] = _Port(host, net, device, outer, inner)
            self._ports = {**self._ports, device: port}
            host.addresses[net], host.own_address = map(socket.inet_ntoa, (outer, inner))
        with self.names.open("a") as names:
            names.write(f"{host.address} {host.name}\n")
        return host

    def has_ended(self):
        """Whether a process of the first host has ended, or any has failed."""
        first, *others = ([each.poll() for each in host.processes] for host in self.hosts)
        return any(status is not None for status in first) or any(map(any, others))

    def cut(self, host, others=None):
        """From now on, packets between `host` and `others`, or else all hosts, vanish."""
        self._cuts |= {frozenset([host, other]) for other in others or self.hosts}

    def _forward(self):
        dice, on_their_way = random.Random(0), deque()
        while self._is_open:
            pause = max(on_their_way[0][0] - time.monotonic(), 0) if on_their_way else 0.02
            for device in select.select(self._ports, [], [], pause)[0]:
                with suppress(OSError):  # there are no more packets, or the host is gone
                    for _ in range(16):
                        if routed := self._route(
                            self._ports[device], os.read(device, 1 << 16), dice
                        ):
                            on_their_way.append((time.monotonic() + self.delay, *routed))
            while on_their_way and on_their_way[0][0] <= time.monotonic():
                with suppress(OSError):
                    os.write(*on_their_way.popleft()[1:])

    def _route(self, source, packet, dice):
        target = self._by_address.get(packet[16:20]) if packet[0] >> 4 == 4 else None
        if not target or target.net != source.net or {source.host, target.host} in self._cuts:
            return None
        if dice.random() < self.loss:
            self.packets_lost += 1
            return None
        self.bytes_by_net[source.net] += len(packet)
        if source.inner != source.outer or target.inner != target.outer:
            packet = packet[:12] + source.outer + target.inner + packet[20:]
        return target.device, packet


class Host:
    def __init__(self, network, name):
        self.name, self.addresses, self.log = name, {}, network.folder / f"{name}.log"
        self.own_address = None  # of its last interface; behind NAT, the others see another
        self._network, self.processes, self._calls = network, [], itertools.count()
        setup = f"hostname {name} && mount --bind {shlex.quote(str(network.names))} /etc/hosts"
        # The host's first process ends when its input does, and takes all the others with it.
        self._init = subprocess.Popen(
            [*_UNSHARE, "sh", "-c", f"{setup} && ip link set lo up && echo up && read end"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if (first := self._init.stdout.readline()) != b"up\n":
            self._init.communicate()
            raise OSError(first.decode().strip())
        pid = self._init.pid
        self.enter = ["nsenter", f"--target={pid}", "--net", "--uts", "--mount"]
        self.enter += [f"--pid=/proc/{pid}/ns/pid_for_children", "env", "-C", str(network.folder)]

    @property
    def address(self):
        return next(iter(self.addresses.values()))

    def add_interface(self, name, address, subnet):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [*self.enter, sys.executable, "-S", "-c", _OPEN_DEVICE, name]
            subprocess.run(command, stdin=theirs, check=True, capture_output=True)
            device = socket.recv_fds(ours, 1, 1)[1][0]
        steps = f"""
            link set {name} mtu {self._network.mtu} txqueuelen 10000 up
            address add {socket.inet_ntoa(address)}/24 dev {name}
            route replace {socket.inet_ntoa(subnet)}/24 dev {name}
        """
        subprocess.run([*self.enter, "ip", "-batch", "-"], input=steps.encode(), check=True)
        return device

    def start(self, *command, **variables):
        """Its output goes to `log`, and it can import what this process can."""
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [*self.enter, *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {"PYTHONPATH": path} | variables,
            )
        self.processes.append(process)
        return process

    def submit(self, function, *arguments, **variables):
        """Calls a module's function in a new process. Returns a function that awaits the result."""
        path = self._network.folder / f"{self.name}-call-{next(self._calls)}"
        path.write_bytes(pickle.dumps(functools.partial(function, *arguments)))
        process, done = (
            self.start(sys.executable, "-c", _CALL, path, **variables),
            Path(f"{path}.done"),
        )

        def result(seconds):
            wait_until(lambda: done.exists() or process.poll() is not None, seconds, "the result")
            if isinstance(outcome := pickle.loads(done.read_bytes()), RuntimeError):
                raise outcome
            return outcome

        return result

    def programs(self):
        listing = subprocess.run([*self.enter, "sh", "-c", "cat /proc/*/comm"], capture_output=True)
        return listing.stdout.decode().split()

    def kill(self):
        """As a power cut does: the others get no word of it."""
        if self._init.returncode is None:
            self._network.cut(self)
            self._init.communicate(timeout=60)
            for process in self.processes:
                process.wait(60)
