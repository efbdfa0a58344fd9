"""Starts, stops and monitors a cluster's brokers, controllers and ZooKeeper servers."""

import base64
import hashlib
import re
import shlex
from collections.abc import Callable, Sequence

from kafkabench.cluster.configs import server_version
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.java_compiler import jmx_agent
from kafkabench.cluster.logs import error_lines, log_config
from kafkabench.cluster.volumes import CONTROLLER_HEAP_BYTES
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import ProcessState
from kafkabench.store.files import write_whole
from kafkabench.store.records import Node, now
from kafkabench.study.events import Loss
from kafkabench.study.values import MIB
from kafkabench.waiting import in_parallel

START_TIMEOUT_S = 300
STOP_TIMEOUT_S = 120
# The JVM options that kafka-run-class.sh gives every server.
_G1 = ["-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"]
_STANDARD = [
    "-server",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
]
# For helper JVMs, which are never measured.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m"]
_READY = r"started \(kafka\.server\.Kafka(Raft)?Server\)|binding to port"


class ServerStoppedError(KafkabenchError):
    def __init__(self, node: Node, why: str) -> None:
        super().__init__(f"{node.name} stopped: {why}")
        self.node = node


def script_options(own: Sequence[str]) -> list[str]:
    """Return the JVM options of Kafka's scripts, then the study's, with only one collector."""
    other_collector = any(re.fullmatch(r"-XX:\+Use(?!G1)\w+GC", option) for option in own)
    return [*([] if other_collector else _G1), *_STANDARD, *own]


def _spawn(cluster: Deployment, node: Node, process: str, options: list[str], *main: str) -> None:
    host = cluster.host(node.machine)
    software = cluster.software(host, "server")
    log_option, log_text = log_config(server_version(cluster), server=True)
    config = str(host.folder / "configs" / f"{node.name}.properties")
    argv = cluster.java(host, "server", [f"{software.jars}/*"], *options, log_option, *main, config)
    host.forget([process])
    host.put({f"processes/{process}/log.properties": log_text})
    host.spawn(process, argv)
    if process == node.name:
        shown = [cluster.without_secrets(word.encode()).decode() for word in argv]
        write_whole(cluster.folder.path / f"configs/{node.name}.command", shlex.join(shown) + "\n")


def _launch(cluster: Deployment, node: Node) -> None:
    candidate, broker = cluster.candidate, "broker" in node.roles
    heap = (
        candidate.heap if broker else candidate.controllers.heap or CONTROLLER_HEAP_BYTES
    ) // MIB
    options = [f"-Xms{heap}m", f"-Xmx{heap}m"]
    if not cluster.software(cluster.host(node.machine), "server").is_java_8:
        options.append("-Xlog:gc*:file=gc.log:time,tags:filecount=2,filesize=8M")
    if broker:
        options.append(f"-javaagent:{cluster.host(node.machine).stage(jmx_agent())}/jmx.jar")
        options.append(f"-Dkafkabench.combined={str('controller' in node.roles).lower()}")
    options += script_options(candidate.jvm_options if broker else [])
    main = (
        "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        if "zookeeper" in node.roles
        else "kafka.Kafka"
    )
    _spawn(cluster, node, node.name, options, main)


def _log(cluster: Deployment, node: Node, process: str) -> str:
    host = cluster.host(node.machine)
    parts = (
        host.get_log(f"processes/{process}/{name}") for name in ("server.log", "stderr", "stdout")
    )
    return cluster.without_secrets(b"".join(parts)).decode(errors="replace")


def _startup_error(
    cluster: Deployment, node: Node, process: str, what: str = "did not start"
) -> KafkabenchError:
    log = _log(cluster, node, process)
    path = cluster.folder.path / "logs" / f"{process}.log"
    write_whole(path, log)
    return KafkabenchError(f"{node.name} {what}:\n{error_lines(log)}\nLog: {path}")


def _format(cluster: Deployment, node: Node) -> None:
    host, process = cluster.host(node.machine), f"format-{node.name}"
    # A leading 0 byte keeps the id from starting with "-", which would be read as a flag.
    kafka_id = (
        base64.urlsafe_b64encode(b"\0" + hashlib.sha256(cluster.id.encode()).digest()[:15])
        .decode()
        .rstrip("=")
    )
    tool = [
        "kafka.tools.StorageTool",
        "format",
        "--ignore-formatted",
        "--cluster-id",
        kafka_id,
        "--config",
    ]
    _spawn(cluster, node, process, QUICK_START, *tool)
    for _ in cluster.polls(START_TIMEOUT_S, 0.1):
        state = host.states([process])[process]
        if not state.running:
            break
    if state.exit_status != 0:
        raise _startup_error(cluster, node, process)


def is_ready(cluster: Deployment, node: Node) -> bool:
    """Return whether a server's log says that it has started."""
    host = cluster.host(node.machine)
    log = host.quoted(f"processes/{node.name}/server.log")
    return not host.run(f"grep -qE {shlex.quote(_READY)} {log}", check=False).status


def _start_together(cluster: Deployment, nodes: list[Node]) -> None:
    in_parallel(lambda node: _launch(cluster, node), nodes)

    for _ in cluster.polls(START_TIMEOUT_S):
        for stopped in stopped_nodes(cluster, nodes):
            raise _startup_error(cluster, stopped, stopped.name)
        waiting = [node for node in nodes if not is_ready(cluster, node)]
        if not waiting:
            return
    raise _startup_error(
        cluster, waiting[0], waiting[0].name, f"was not ready after {START_TIMEOUT_S} s"
    )


def start(cluster: Deployment, meanwhile: Sequence[Callable[[], None]]) -> None:
    """Start every server. The `meanwhile` callbacks start other processes to boot in parallel."""
    cluster.require("provisioned", "running")
    if cluster.record.state == "running":
        return
    if not (cluster.record.nodes if cluster.candidate.is_built else cluster.record.software):
        raise KafkabenchError("Install and configure the cluster before starting it.")
    for set_off in meanwhile:
        set_off()
    zookeepers = [node for node in cluster.record.nodes if "zookeeper" in node.roles]
    servers = [node for node in cluster.record.nodes if node not in zookeepers]
    if zookeepers:
        _start_together(cluster, zookeepers)
    else:
        in_parallel(lambda node: _format(cluster, node), servers)
    _start_together(cluster, servers)
    cluster.update(state="running", started_at=now())


def stopped_nodes(cluster: Deployment, nodes: Sequence[Node] | None = None) -> list[Node]:
    nodes = cluster.record.nodes if nodes is None else nodes
    states: dict[str, ProcessState] = {}
    for machine in dict.fromkeys(node.machine for node in nodes):
        states |= cluster.host(machine).states(
            [node.name for node in nodes if node.machine == machine]
        )
    return [node for node in nodes if not states[node.name].running]


def require_all_running(cluster: Deployment) -> None:
    """Raise if a server has stopped, unless a planned fault stopped it."""
    planned = set(cluster.record.down)  # read twice, since faults run in another thread
    stopped = stopped_nodes(cluster)
    for node in (node for node in stopped if node.name not in {*planned, *cluster.record.down}):
        status = cluster.host(node.machine).states([node.name])[node.name].exit_status
        if status and status > 128:
            why = f"it was killed by signal {status - 128}"
        else:
            why = " ".join(error_lines(_log(cluster, node, node.name), most=2).split())
        raise ServerStoppedError(node, why)


def take_down(cluster: Deployment, nodes: Sequence[Node], how: Loss) -> None:
    """Freeze, kill or gracefully stop these servers, after recording the fault as planned."""
    names, record = [node.name for node in nodes], cluster.record
    frozen = [*record.frozen, *(names if how == "freeze" else [])]
    cluster.update(down=[*record.down, *names], frozen=frozen, disturbed=True)

    def end(node: Node) -> None:
        host = cluster.host(node.machine)
        if how == "kill":
            host.stop([node.name])
        else:
            host.signal("STOP" if how == "freeze" else "TERM", [node.name])

    in_parallel(end, nodes)


def bring_back(cluster: Deployment, nodes: Sequence[Node]) -> None:
    """Resume frozen servers and restart stopped ones, without waiting until they are ready."""

    def restart(node: Node) -> None:
        host = cluster.host(node.machine)
        if node.name in cluster.record.frozen:
            host.signal("CONT", [node.name])
            return
        for _ in cluster.polls(STOP_TIMEOUT_S):
            if stopped_nodes(cluster, [node]):
                break
        host.stop([node.name])
        folder = host.quoted(f"processes/{node.name}")
        host.run(
            f"cd {folder} && touch server.log && cat server.log >>earlier.log && rm server.log"
        )
        host.start_again([node.name])

    in_parallel(restart, nodes)
    names = {node.name for node in nodes}
    cluster.update(
        down=[name for name in cluster.record.down if name not in names],
        frozen=[name for name in cluster.record.frozen if name not in names],
    )


def save_logs(cluster: Deployment, node: Node) -> None:
    """Copy a server's log, and that of its garbage collector, into the run folder."""
    logs: dict[str, str | bytes] = {"log": _log(cluster, node, node.name)}
    for name in ("earlier.log", "gc.log"):
        log = cluster.host(node.machine).get_log(f"processes/{node.name}/{name}")
        logs[name] = cluster.without_secrets(log)
    for ending, content in logs.items():
        if content:
            write_whole(cluster.folder.path / "logs" / f"{node.name}.{ending}", content)
