"""Real OpenSearch nodes on loopback, for tests and benchmarks. They ask for no password."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil

PACKAGE = "opensearch=3.5.0"
FIRST_PORT = 9200
FIRST_TRANSPORT_PORT = 9300
# Not in the clone: OpenSearch refuses to run as root, and `nobody` may be unable to enter that.
FOLDER = Path(tempfile.gettempdir()) / f"hxman-cluster-{os.getuid()}"
USER = "nobody" if os.getuid() == 0 else None


def running():
    """Return the nodes' processes, by number."""
    found = {}
    for process in psutil.process_iter(["cmdline"]):
        for word in process.info["cmdline"] or []:
            if word.startswith(f"-Epath.data={FOLDER}/"):
                found[int(word.rpartition("node-")[2])] = process
    return found


def url():
    """Return the URL of the running nodes, or "" if none runs."""
    hosts = ",".join(f"127.0.0.1:{FIRST_PORT + number}" for number in sorted(running()))
    return f"opensearch://{hosts}" if hosts else ""


def ask(method, path, body=None):
    """Send a request straight to the first node, around hxman, and return its JSON."""
    with closing(HTTPConnection("127.0.0.1", FIRST_PORT, timeout=120)) as node:
        content = json.dumps(body) if body else None
        node.request(method, f"/{path}", content, {"Content-Type": "application/json"})
        return json.load(node.getresponse())


def start(nodes, heap="1g"):
    """Start the nodes that do not run, and wait until all have joined and hold their shards."""
    FOLDER.mkdir(exist_ok=True)
    if FOLDER.lstat().st_uid != os.getuid():
        sys.exit(f"{FOLDER} is another user's; set TMPDIR to a folder of your own.")
    missing = sorted(set(range(nodes)) - set(running()))
    if missing and not all(f"/of-{nodes}/" in " ".join(n.cmdline()) for n in running().values()):
        sys.exit("A cluster of another size is running; make cluster-stop first.")
    for number in missing:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", FIRST_PORT + number)) == 0:
                sys.exit(f"Port {FIRST_PORT + number} is taken; stop what listens there.")
    home, java = _installation()
    launched = [_launch(home, java, number, nodes, heap) for number in missing]
    deadline = time.monotonic() + 300
    while not _is_ready(nodes):
        if time.monotonic() > deadline or any(node.poll() is not None for node in launched):
            stop()
            sys.exit(f"The cluster did not start; see {FOLDER}/of-{nodes}/*.log.")
        time.sleep(1)


def stop():
    """Stop every node. Their data stays."""
    nodes = list(running().values())
    for node in nodes:
        node.terminate()
    for node in psutil.wait_procs(nodes, timeout=60)[1]:
        node.kill()


def _installation():
    """Return a copy of OpenSearch with no plugins, and the variables that name its Java."""
    if given := os.environ.get("OPENSEARCH_HOME"):
        original = Path(given).resolve()
    else:
        original = FOLDER / "conda/libexec/opensearch"
        if not original.exists():
            if not shutil.which("micromamba"):
                sys.exit("Install micromamba, or name an installation in OPENSEARCH_HOME.")
            create = "micromamba create --yes --quiet --override-channels --channel conda-forge"
            subprocess.run([*create.split(), "--prefix", FOLDER / "conda", PACKAGE], check=True)
    if not (original / "bin/opensearch").exists():
        sys.exit(f"{original} has no bin/opensearch; check OPENSEARCH_HOME.")
    home = FOLDER / "home"
    if not running():
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(original, home, ignore=shutil.ignore_patterns("plugins", "opensearch.yml"))
        for name in "plugins", "logs":
            (home / name).mkdir(exist_ok=True)
        (home / "config/opensearch.yml").touch()
        _hand_over(home)
    of_conda = original / "../../lib/jvm"
    return home, {"OPENSEARCH_JAVA_HOME": str(of_conda.resolve())} if of_conda.exists() else {}


def _launch(home, java, number, nodes, heap):
    node_folder = FOLDER / f"of-{nodes}/node-{number}"
    # Each node writes a keystore into its configuration as it starts.
    shutil.copytree(home / "config", node_folder / "config", dirs_exist_ok=True)
    _hand_over(node_folder)
    settings = {
        "cluster.name": f"hxman-{nodes}",
        "node.name": f"node-{number}",
        "network.host": "127.0.0.1",
        "http.port": FIRST_PORT + number,
        "transport.port": FIRST_TRANSPORT_PORT + number,
        "discovery.seed_hosts": ",".join(
            f"127.0.0.1:{FIRST_TRANSPORT_PORT + other}" for other in range(nodes)
        ),
        "cluster.initial_cluster_manager_nodes": ",".join(f"node-{n}" for n in range(nodes)),
        "cluster.routing.allocation.disk.threshold_enabled": "false",  # Laptops are often full.
        "path.logs": node_folder / "logs",
        "path.data": node_folder,
    }
    environment = {
        "OPENSEARCH_HOME": str(home),
        "OPENSEARCH_PATH_CONF": str(node_folder / "config"),
    }
    given_options = os.environ.get("OPENSEARCH_JAVA_OPTS", "")
    environment["OPENSEARCH_JAVA_OPTS"] = f"-Xms{heap} -Xmx{heap} {given_options}"
    with node_folder.with_suffix(".log").open("w") as log:
        return subprocess.Popen(
            [home / "bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())],
            env=os.environ | java | environment,
            cwd=home,
            user=USER,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _hand_over(folder):
    if USER:
        subprocess.run(["chown", "-R", USER, folder], check=True)


def _is_ready(nodes):
    with suppress(OSError):
        health = ask("GET", "_cluster/health")
        return (
            health.get("number_of_nodes", 0) >= nodes
            and health["status"] != "red"
            and not (health["initializing_shards"] or health["delayed_unassigned_shards"])
        )
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument("--heap", default="1g", help="of each node")
    options = parser.parse_args()
    if options.action == "start":
        start(options.nodes, options.heap)
        print(f"Running. Use --collection {url()}/NAME, and make cluster-stop when you are done.")
    else:
        stop()
        print(f"Stopped. The data stays in {FOLDER} until you delete it.")


if __name__ == "__main__":
    main()
