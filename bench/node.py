"""A throwaway cluster with the chart installed, for benchmarks. It needs what scripts/cluster needs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness import ROOT, TRANCHE, run

Object = dict[str, Any]

SYSTEM = "tranche-system"
BATCH_JOBS = "/apis/tranche.dev/v1alpha1/namespaces/default/batchjobs"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
PODS = "/api/v1/namespaces/default/pods"
PATIENCE = 180
INSIDE = "TRANCHE_BENCH_INSIDE"


def enter_new_cluster() -> None:
    """Starts a cluster and PostgreSQL, runs this script again on their network, and exits. There, it returns."""
    if INSIDE in os.environ:
        return
    cluster, services = ROOT / "scripts/cluster", ROOT / "scripts/services"
    with tempfile.TemporaryDirectory(prefix="tranche-bench.", dir="/var/tmp") as state:
        os.chmod(state, 0o755)
        os.environ.update(TRANCHE_TEST_CLUSTER=f"{state}/cluster", TRANCHE_TEST_SERVICES=f"{state}/services")
        os.environ.update({INSIDE: "1", "TRANCHE_BINARY": TRANCHE})
        try:
            subprocess.run([cluster, "up"], check=True)
            subprocess.run([cluster, "run", services, "up", "postgres"], check=True)
            run([ROOT / "scripts/image", "localhost/tranche:bench", f"{state}/image.tar"])
            run([cluster, "load", f"{state}/image.tar"])
            with_services: list[str | Path] = ["bash", "-c", 'eval "$("$0" env)" && exec "$@"', services]
            code = subprocess.run([cluster, "run", *with_services, sys.executable, *sys.argv], check=False).returncode
        finally:
            run([services, "down"])
            run([cluster, "down"])
    sys.exit(code)


class Api:
    """The API server, behind `kubectl proxy`. A `kubectl` for each request would cost more than most of them."""

    def __init__(self, address: str) -> None:
        self.address = address

    def open(self, path: str, method: str = "GET", body: Object | None = None) -> Any:
        data = json.dumps(body).encode() if body else None
        request = Request(f"http://{self.address}{path}", data, {"Content-Type": "application/json"}, method=method)
        return build_opener(ProxyHandler({})).open(request, timeout=PATIENCE)

    def get(self, path: str) -> Any:
        return json.load(self.open(path))

    def create(self, path: str, body: Object) -> None:
        self.open(path, "POST", body).read()

    def watch(self, path: str) -> Iterator[Object]:
        """Each object as it changes after this call. The request is sent when the first is asked for."""
        version = self.get(f"{path}?limit=1")["metadata"]["resourceVersion"]

        def changes() -> Iterator[Object]:
            for event in map(json.loads, self.open(f"{path}?watch=1&resourceVersion={version}")):
                if event["type"] == "ERROR":
                    raise SystemExit(f"the watch failed: {event['object']['message']}")
                yield event["object"]

        return changes()

    def clear(self) -> None:
        """Deletes all work, and waits until its pods are gone."""
        for path in BATCH_JOBS, JOBS:
            self.open(f"{path}?propagationPolicy=Background", "DELETE").read()
        wait_until(lambda: not self.get(PODS)["items"])


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("gave up waiting for the cluster")
        time.sleep(0.2)


@contextmanager
def default_install() -> Iterator[Api]:
    image = "image.repository=localhost/tranche,image.tag=bench"
    run(["helm", "install", "tranche", "charts/tranche", "-n", SYSTEM, "--create-namespace", "--set", image], ROOT)
    run(["kubectl", "-n", SYSTEM, "rollout", "status", "deployment/tranche", f"--timeout={PATIENCE}s"])
    with subprocess.Popen(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout
            yield Api(proxy.stdout.readline().split()[-1])
        finally:
            proxy.terminate()


class Operator:
    """The operator's process, as the node sees it."""

    def __init__(self, api: Api) -> None:
        [pod] = api.get(f"/api/v1/namespaces/{SYSTEM}/pods")["items"]
        container = pod["status"]["containerStatuses"][0]["containerID"].split("://")[1]
        found = subprocess.run(
            f"grep -ls {container} /proc/[0-9]*/cgroup", shell=True, capture_output=True, check=False
        )
        self.process = Path(found.stdout.decode().strip()).parent

    def cpu_seconds(self) -> float:
        user, system = (self.process / "stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        kibibytes = (self.process / "status").read_text().split("VmHWM:")[1].split()[0]
        return int(kibibytes) * 1024 / 1e6
