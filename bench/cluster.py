#!/usr/bin/env python3
"""Tranche on Kubernetes, beside plain Jobs that do nothing. It starts a cluster and a PostgreSQL of its own."""

import argparse
import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

from harness import Database, print_header, print_row, scratch_database
from node import (
    BATCH_JOBS,
    JOBS,
    Api,
    Object,
    Operator,
    default_install,
    enter_new_cluster,
)

ROWS_PER_PARTITION = 10
IDLE_SECONDS = 15


def batch_job(name: str, steps: list[Object], **spec: object) -> Object:
    shop = {"name": "shop", "urlFrom": {"secretKeyRef": {"name": "shop-db", "key": "url"}}}
    return {
        "apiVersion": "tranche.dev/v1alpha1",
        "kind": "BatchJob",
        "metadata": {"name": name},
        "spec": {"connections": [shop], "steps": steps, **spec},
    }


def copy_job(**partition: object) -> Object:
    reader = {"sql": {"connection": "shop", "query": "SELECT id, payload FROM source", "key": ["id"]}}
    chunk = {"reader": reader, "writers": [{"table": {"connection": "shop", "name": "target"}}]}
    return batch_job("copy", [{"name": "copy", "partition": partition, "chunk": chunk}])


def holds(resource: Object, kind: str) -> bool:
    return any(it["type"] == kind and it["status"] == "True" for it in resource.get("status", {}).get("conditions", []))


def until_complete(changes: Iterable[Object], names: Iterable[str]) -> Iterator[Object]:
    """Passes changes on until each of the named Jobs or BatchJobs is Complete."""
    waiting = set(names)
    for resource in changes:
        if holds(resource, "Failed"):
            raise SystemExit(f"failed: {resource['status']}")
        yield resource
        if holds(resource, "Complete"):
            waiting.discard(resource["metadata"]["name"])
        if not waiting:
            return
    raise SystemExit("the watch ended early")


def name_of(resource: Object) -> str:
    return str(resource["metadata"]["name"])


@dataclass
class Bench:
    api: Api
    shop: Database
    operator: Operator

    def seconds_to_complete(self, path: str, resources: list[Object]) -> float:
        changes, began = self.api.watch(path), time.perf_counter()
        for resource in resources:
            self.api.create(path, resource)
        for _ in until_complete(changes, map(name_of, resources)):
            pass
        return time.perf_counter() - began

    def plain_jobs(self, count: int) -> float:
        pod = {
            "restartPolicy": "Never",
            "containers": [{"name": "nothing", "image": "localhost/busybox:1", "command": ["true"]}],
        }
        jobs = [{"metadata": {"name": f"plain-{n}"}, "spec": {"template": {"spec": pod}}} for n in range(count)]
        return self.seconds_to_complete(JOBS, jobs)

    def prepare_copy(self, partitions: int) -> None:
        rows = partitions * ROWS_PER_PARTITION
        self.shop.sql(
            "DROP TABLE IF EXISTS source, target",
            "CREATE TABLE source (id bigint PRIMARY KEY, payload text)",
            "CREATE TABLE target (id bigint, payload text)",
            f"INSERT INTO source SELECT n, md5(n::text) FROM generate_series(1, {rows}) n",
            "ANALYZE source",
        )

    def check_copy(self, partitions: int) -> None:
        rows = partitions * ROWS_PER_PARTITION
        found = self.shop.sql("SELECT count(*), count(DISTINCT id) FROM target")
        progress = self.api.get(f"{BATCH_JOBS}/copy")["status"]["progress"]
        if (found, progress) != (f"{rows}|{rows}", f"{partitions}/{partitions}"):
            raise SystemExit(f"the copy is wrong: {found} rows and distinct rows, {progress} partitions")
        self.api.clear()

    def eight_partitions(self, rounds: int) -> None:
        seconds: dict[str, list[float]] = {"plain": [], "hash": [], "range": []}
        for _ in range(rounds):
            seconds["plain"].append(self.plain_jobs(8))
            self.api.clear()
            for partitioner in "hash", "range":
                self.prepare_copy(8)
                job = copy_job(**{partitioner: {"column": "id", "gridSize": 8}})
                seconds[partitioner].append(self.seconds_to_complete(BATCH_JOBS, [job]))
                self.check_copy(8)
        plain = median(seconds.pop("plain"))
        print_row("8 plain Jobs, to Complete", f"{plain:.1f} s", "")
        for partitioner, times in seconds.items():
            figure = f"{median(times):.1f} s, {median(times) / plain:.2f}x"
            print_row(f"8 `{partitioner}` partitions, apply to Finished", figure, "at most 1.5x")

    def flow(self) -> None:
        """Five steps in a row, then two branches. Each notes the database's time as its last statement."""
        self.shop.sql("CREATE TABLE marks (step text, began timestamptz, ended timestamptz)")

        def step(name: str, seconds: int, **fields: object) -> Object:
            mark = f"INSERT INTO marks VALUES ('{name}', now(), clock_timestamp())"
            statements = [f"SELECT pg_sleep({seconds})", mark]
            return {"name": name, "sql": {"connection": "shop", "statements": statements}, **fields}

        chain = [f"step{n}" for n in range(5)]
        steps = [step(name, 0) for name in chain] + [step(name, 3, after=chain[-1:]) for name in ("left", "right")]
        jobs, runs = self.api.watch(JOBS), self.api.watch(BATCH_JOBS)
        self.api.create(BATCH_JOBS, batch_job("flow", steps))
        seen: dict[str, float] = {}
        while len(seen) < len(steps):
            seen.setdefault(next(jobs)["metadata"]["labels"]["tranche.dev/step"], time.time())
        for _ in until_complete(runs, ["flow"]):
            pass
        ends = self.shop.sql("SELECT extract(epoch FROM ended) FROM marks WHERE step LIKE 'step%' ORDER BY step")
        gaps = [seen[following] - float(end) for following, end in zip([*chain[1:], "right"], ends.split())]
        figure = f"median {median(gaps):.2f} s, longest {max(gaps):.2f} s"
        print_row("From a step's last statement to the next step's Job", figure, "at most 0.5 s")
        both = "SELECT extract(epoch FROM min(ended) - max(began)) FROM marks WHERE step IN ('left', 'right')"
        print_row("Two branches of 3 s ran together for", f"{float(self.shop.sql(both)):.1f} s", "more than 0")
        self.api.clear()

    def many_partitions(self, count: int) -> float:
        """Returns the partitions a second."""
        self.prepare_copy(count)
        changes, began = self.api.watch(BATCH_JOBS), time.perf_counter()
        self.api.create(BATCH_JOBS, copy_job(range={"column": "id", "gridSize": count}, reusePods=True))
        samples, largest = [], 0
        for job in until_complete(changes, ["copy"]):
            largest = max(largest, len(json.dumps(job["status"], separators=(",", ":"))))
            if completed := int(job["status"].get("progress", "0/").split("/")[0]):
                samples.append((completed, self.operator.cpu_seconds()))
        seconds = time.perf_counter() - began
        self.check_copy(count)

        def cost(first: tuple[int, float], last: tuple[int, float]) -> str:
            return f"{(last[1] - first[1]) / max(last[0] - first[0], 1) * 1000:.2f} ms"

        third = len(samples) // 3
        print_row(f"{count:,} partitions with `reusePods`", f"{seconds:.1f} s, {count / seconds:.0f} a second", "")
        print_row("Its largest status", f"{largest / 1024:.1f} KiB", "under 32 KiB")
        costs = f"{cost(samples[0], samples[third])}, {cost(samples[-1 - third], samples[-1])}"
        print_row("Operator CPU for a partition: first third, last third", costs, "no growth")
        return count / seconds

    def many_batch_jobs(self, count: int) -> None:
        """Four fifths are runs that complete with no pod, and the rest are schedules that are not due."""
        steps = [{"name": "check", "check": {"rule": "true"}}]
        fifth, costs = count // 5, []
        for first in range(0, 4 * fifth, fifth):
            before = self.operator.cpu_seconds()
            self.seconds_to_complete(BATCH_JOBS, [batch_job(f"run-{n}", steps) for n in range(first, first + fifth)])
            costs.append((self.operator.cpu_seconds() - before) / fifth * 1000)
        changes = self.api.watch(BATCH_JOBS)
        for n in range(fifth):
            self.api.create(BATCH_JOBS, batch_job(f"yearly-{n}", steps, schedule="0 3 1 7 *"))
        waiting = {f"yearly-{n}" for n in range(fifth)}
        for job in changes:
            if "phase" in job["status"]:
                waiting.discard(name_of(job))
            if not waiting:
                break
        time.sleep(2)
        writes, cpu = self.api_writes(), self.operator.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        writes, cpu = self.api_writes() - writes, self.operator.cpu_seconds() - cpu
        figure = f"{costs[0]:.1f} ms, {costs[-1]:.1f} ms"
        print_row(f"Operator CPU for a run: first {fifth}, last {fifth}", figure, "no growth")
        print_row(
            f"Its peak memory, with {count:,} BatchJobs", f"{self.operator.peak_megabytes():.0f} MB", "under 100 MB"
        )
        print_row(f"Its API writes in {IDLE_SECONDS} idle seconds", f"{writes}, at {cpu / IDLE_SECONDS:.1%} CPU", "0")

    def api_writes(self) -> int:
        """By anyone, to the kinds that the operator writes. With the default repository it keeps no Lease."""
        kinds = "batchjobs|jobs|pods|events|secrets|tokenreviews"
        counter = (
            rf'apiserver_request_total{{.*resource="(?:{kinds})".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*}} (\S+)'
        )
        return round(sum(map(float, re.findall(counter, self.api.open("/metrics").read().decode()))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the 8 partitions; the median is shown")
    parser.add_argument("--partitions", type=int, default=10_000)
    parser.add_argument("--plain-jobs", type=int, default=100, help="how many give the rate of plain Jobs")
    parser.add_argument("--batch-jobs", type=int, default=1000)
    options = parser.parse_args()
    enter_new_cluster()
    with default_install() as api, scratch_database("postgres") as shop:
        api.create(
            "/api/v1/namespaces/default/secrets", {"metadata": {"name": "shop-db"}, "stringData": {"url": shop.url}}
        )
        bench = Bench(api, shop, Operator(api))
        print_header("Measure", "Result", "Target")
        bench.eight_partitions(options.rounds)
        bench.flow()
        rate = bench.many_partitions(options.partitions)
        bench.many_batch_jobs(options.batch_jobs)
        plain = options.plain_jobs / bench.plain_jobs(options.plain_jobs)
        print_row(f"{options.plain_jobs} plain Jobs", f"{plain:.1f} a second", "")
        print_row("Partitions with `reusePods`, against that rate", f"{rate / plain:.0f}x", "at least 25x")


if __name__ == "__main__":
    main()
