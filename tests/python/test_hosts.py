"""Dask, Spark and MPI across hosts that are network namespaces, with faults between them.

Every wait has a limit. That on the time from a fault to its error is generous, for busy machines.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import host_programs
import pytest
from clusters import slow
from host_programs import ROUNDS, SCHEDULER_PORT, bytes_of_one_process
from hosts import Network, wait_until, why_no_hosts

from hornbeam.collective import Config

STARTING_SECONDS = 600
PROMPT_SECONDS = 45
IMPATIENT = Config(timeout=4)
# Dask's own patience with a silent worker is 30 s by default.
DASK = {
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s",
    "DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING": "False",
}
JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture
def network(tmp_path):
    if reason := why_no_hosts():
        pytest.skip(reason)
    with Network(tmp_path) as own:
        yield own
        for host in own.hosts:  # pytest shows this if the test has failed
            print(f"---- {host.name}\n{host.log.read_text()[-3000:] if host.log.exists() else ''}")


def halfway(network, strike=lambda: None):
    marker = network.folder / "halfway"
    wait_until(lambda: marker.exists() or network.has_ended(), STARTING_SECONDS, "the rounds")
    assert marker.exists(), "a process ended early"
    strike()
    (network.folder / "go on").touch()


def rounds_seen(network):
    """For each call of the callback, the model's rounds and the number of workers."""
    return (network.folder / "rounds").read_text().split()


def went_on(before, after):
    """The callback sees the checkpoint's four rounds again, but they are not trained again."""
    first = [f"{rounds}:{before}" for rounds in range(1, 6)]
    return first + [f"{rounds}:{after}" for rounds in [4, 4, 4, 4, *range(5, ROUNDS + 1)]]


def make_bad(network):
    network.delay, network.loss = 0.002, 0.02


def strike(network, fault, first, last):
    if fault == "killed":
        last.kill()
    else:
        network.cut(last, [first] if fault == "parted from a worker" else None)


def start_dask(head, options_by_host, config=None, checkpoint_dir=None):
    pytest.importorskip("distributed")
    for host, options in options_by_host.items():
        scheduler = f"tcp://{head.addresses[min(host.addresses)]}:{SCHEDULER_PORT}"
        command = f"-m distributed.cli.dask_worker {scheduler} --no-nanny --no-dashboard {options}"
        host.start(sys.executable, *command.split(), "--nthreads=1", **DASK)
    arguments = [*head.addresses.values()], len(options_by_host), config, checkpoint_dir
    return head.submit(host_programs.on_dask, *arguments, **DASK)


def test_dask_through_nat_and_a_second_interface_with_delay_and_loss(network):
    head, plain = network.add_host([0, 1]), network.add_host([0, 1])
    hidden = network.add_host([1], behind_nat=True)
    outside = f"--listen-address tcp://{hidden.own_address}:9000"
    outside += f" --contact-address tcp://{hidden.address}:9000"
    network.delay = 0.002
    result = start_dask(
        head, {plain: "--interface eth1", hidden: outside}, Config(worker_port=9001)
    )
    halfway(network, lambda: (make_bad(network), network.bytes_by_net.clear()))
    assert result(STARTING_SECONDS) == (bytes_of_one_process(), "")
    assert rounds_seen(network) == [f"{rounds + 1}:2" for rounds in range(ROUNDS)]
    assert network.packets_lost > 0 and network.bytes_by_net[1] > 5 * network.bytes_by_net[0]


@slow
def test_dask_names_workers_that_share_no_network(network):
    head, one, other = network.add_host([0, 1]), network.add_host([0]), network.add_host([1])
    result = start_dask(head, {one: "", other: ""}, IMPATIENT)
    with pytest.raises(RuntimeError, match="WorkerLost.*cannot reach") as failure:
        result(STARTING_SECONDS)
    assert one.address in str(failure.value) and other.address in str(failure.value)


@slow
@pytest.mark.parametrize("fault", ["killed", "cut off", "parted from a worker"])
def test_dask_names_a_lost_host(network, fault):
    head, first, last = (network.add_host() for _ in range(3))
    result = start_dask(head, {first: "", last: ""}, IMPATIENT)
    halfway(network, lambda: strike(network, fault, first, last))
    named = f"({first.address}|{last.address})" if "parted" in fault else last.address
    with pytest.raises(RuntimeError, match=f"WorkerLost.*{named}"):
        result(PROMPT_SECONDS)


@slow
@pytest.mark.parametrize("fault", ["killed", "cut off"])
def test_dask_goes_on_without_a_lost_host(network, fault):
    head, *workers = (network.add_host() for _ in range(3))
    result = start_dask(head, dict.fromkeys(workers, ""), IMPATIENT, "checkpoints")
    halfway(network, lambda: strike(network, fault, *workers))
    model, warned = result(2 * PROMPT_SECONDS)
    assert model == bytes_of_one_process() and workers[1].address in warned
    assert rounds_seen(network) == went_on(2, 1)
    assert not any((network.folder / "checkpoints").iterdir())


def start_spark(head, workers, config=None, checkpoint_dir=None):
    """Spark's own cluster manager, on each host's last interface."""
    home = Path(pytest.importorskip("pyspark").__file__).parent

    def variables(host):
        return {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": [*host.addresses.values()][-1],
            "SPARK_LOCAL_HOSTNAME": [*host.addresses.values()][-1],
            "SPARK_DAEMON_JAVA_OPTS": JAVA,
            "SPARK_SUBMIT_OPTS": JAVA,
            "SPARK_SCALA_VERSION": next(home.glob("jars/scala-library-*")).name.split("-")[2][:4],
            "PYSPARK_PYTHON": sys.executable,
        }

    master, launcher = f"spark://{variables(head)['SPARK_LOCAL_IP']}:7077", home / "bin/spark-class"
    head.start(launcher, "org.apache.spark.deploy.master.Master", **variables(head))
    wait_until(lambda: b"ALIVE" in head.log.read_bytes(), STARTING_SECONDS, "Spark's master")
    for host in workers:
        options = ["--cores", 1, "--memory", "1g", "--work-dir", host.log.with_suffix(""), master]
        host.start(launcher, "org.apache.spark.deploy.worker.Worker", *options, **variables(host))
    arguments = master, len(workers), config, checkpoint_dir
    return head.submit(host_programs.on_spark, *arguments, **variables(head))


@slow
def test_spark_on_a_second_interface_with_delay_and_loss_goes_on_without_a_killed_host(network):
    head, *workers = (network.add_host([0, 1]) for _ in range(3))
    network.delay, network.loss = 0.002, 0.005
    result = start_spark(head, workers, Config(timeout=15), "checkpoints")
    halfway(network, workers[1].kill)
    model, warned = result(STARTING_SECONDS)
    assert model == bytes_of_one_process() and "goes on from the last checkpoint" in warned
    assert rounds_seen(network) == went_on(2, 1)
    assert network.packets_lost > 0 and network.bytes_by_net[0] == 0
    assert not any((network.folder / "checkpoints").iterdir())


@slow
def test_spark_names_a_host_that_is_cut_off(network):
    head, *workers = (network.add_host() for _ in range(3))
    result = start_spark(head, workers, Config(timeout=10))
    halfway(network, lambda: network.cut(workers[1]))
    with pytest.raises(RuntimeError, match=f"WorkerLost: worker . .tcp://{workers[1].address}"):
        result(PROMPT_SECONDS)


def start_mpi(network, hosts, interface="eth0", timeout=60):
    """One rank on each host. In place of ssh, a script enters the host."""
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpirun")
    version = subprocess.run([launcher, "--version"], capture_output=True) if launcher else None
    if version is None or b"(Open MPI) 4" not in version.stdout:
        pytest.skip("the options are those of Open MPI 4")
    # A host cannot see another's processes, so the test starts what mpirun asks for.
    agent = network.folder / "remote-shell"
    agent.write_text('#!/bin/sh\nh=$1; shift; echo "$*" >$h.new; mv $h.new $h.sh; exec sleep 600\n')
    agent.chmod(0o755)
    settings = {
        "plm_rsh_agent": agent,
        "plm_rsh_no_tree_spawn": 1,
        "routed": "direct",
        "pml": "ob1",
        "btl": "tcp,self",
        "btl_tcp_if_include": interface,
        "oob_tcp_if_include": "eth0",
        "mpi_yield_when_idle": 1,
    }
    options = " ".join(f"--mca {name} {shlex.quote(str(v))}" for name, v in settings.items())
    options += f" --allow-run-as-root --bind-to none --host {','.join(h.name for h in hosts)}"
    program = sys.executable, host_programs.__file__, timeout
    job = hosts[0].start(launcher, *shlex.split(options), *program)
    for host in hosts[1:]:
        wait_until((network.folder / f"{host.name}.sh").exists, PROMPT_SECONDS, "mpirun")
        host.start("sh", f"{host.name}.sh")
    return job


def test_mpi_on_a_second_interface_with_delay_and_loss(network):
    job = start_mpi(network, [network.add_host([0, 1]) for _ in range(2)], "eth1")
    halfway(network, lambda: (make_bad(network), network.bytes_by_net.clear()))
    assert job.wait(STARTING_SECONDS) == 0
    models = [path.read_bytes() for path in network.folder.glob("model-*")]
    assert models == [bytes_of_one_process()] * 2
    assert network.packets_lost > 0 and network.bytes_by_net[1] > 5 * network.bytes_by_net[0]


@pytest.mark.parametrize(
    "fault",
    ["killed", *(pytest.param(f, marks=slow) for f in ("cut off", "parted from a worker"))],
)
def test_mpi_names_a_lost_host(network, fault):
    hosts = [network.add_host() for _ in range(3 if "parted" in fault else 2)]
    start_mpi(network, hosts, timeout=2)
    halfway(network, lambda: strike(network, fault, *hosts[-2:]))
    # mpirun itself lingers until the kernel gives up its connection to a host that is gone.
    wait_until(lambda: not any("python" in p for p in hosts[0].programs()), PROMPT_SECONDS, "ranks")
    named = [f"rank {rank} (host{rank}) did not answer" for rank in range(1, len(hosts))]
    wait_until(lambda: any(n in hosts[0].log.read_text() for n in named), PROMPT_SECONDS, "a name")
    assert not any(network.folder.glob("model-*"))
