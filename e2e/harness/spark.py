"""SparkApplications, and the queues that they run in."""

import base64
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from harness import release
from harness.kube import (
    ROOT,
    CommandError,
    Object,
    apply,
    condition,
    core,
    get,
    items,
    kubectl,
    resource,
    until,
)

T = TypeVar("T")
SUM_BELOW_A_MILLION = 499_999_500_000


@dataclass(frozen=True)
class Job:
    namespace: str
    name: str

    def status(self) -> Object:
        return dict(get("bapp", self.name, "--namespace", self.namespace).get("status", {}))

    def state(self) -> str:
        return str(self.status().get("applicationState", {}).get("state", ""))

    def pods(self, role: str) -> list[Object]:
        selector = f"spark-role={role},spark-app-selector={self.status().get('sparkApplicationId', '')}"
        return items("pods", "--namespace", self.namespace, "--selector", selector)

    def running(self, role: str) -> list[Object]:
        return [pod for pod in self.pods(role) if pod["status"]["phase"] == "Running"]

    def held(self, role: str, reason: str) -> list[Object]:
        """The PodScheduled conditions of the pods that wait for that reason."""
        conditions = (condition(pod, "PodScheduled") for pod in self.pods(role))
        return [c for c in conditions if c.get("reason") == reason]

    def log(self, pod: str = "") -> str:
        """The log of the driver, or of another pod."""
        return kubectl(
            "logs", "--namespace", self.namespace, "--all-containers", pod or f"{self.name}-driver"
        )

    def result(self) -> str:
        """Waits for the job to complete, and returns what it printed after RESULT."""
        assert self.end()["state"] == "COMPLETED", self.status()
        [line] = [line for line in self.log().splitlines() if line.startswith("RESULT ")]
        return line.removeprefix("RESULT ")

    def end(self) -> Object:
        until(f"{self.name} ends", lambda: self.state() in ("COMPLETED", "FAILED"))
        return dict(self.status()["applicationState"])

    def until(self, what: str, probe: Callable[[], T | None]) -> T:
        """Like kube.until, but fails at once if the job ends first."""

        def while_alive() -> T | None:
            ended = self.state() in ("COMPLETED", "FAILED")
            answer = probe()
            assert answer or not ended, f"{self.name} ended before {what}: {self.status()}"
            return answer

        return until(what, while_alive)

    def reaches(self, gate: str) -> None:
        """Waits until the driver stands at `gate` (jobs/gates.py)."""
        self.until("its driver runs", lambda: self.running("driver"))
        self.until(f"it reaches {gate}", lambda: f"GATE {gate}" in self.log())

    def open(self, gate: str, role: str = "driver") -> None:
        for pod in self.running(role):
            target = [
                "--namespace",
                self.namespace,
                pod["metadata"]["name"],
                f"--container=spark-kubernetes-{role}",
            ]
            kubectl("exec", *target, "--", "touch", f"/tmp/{gate}")


def job_files(namespace: str) -> Object:
    """The ConfigMap `jobs`: all of jobs/, and an empty jar."""
    empty_jar = io.BytesIO()
    zipfile.ZipFile(empty_jar, "w").close()
    texts = {path.name: path.read_text() for path in (ROOT / "e2e" / "jobs").glob("*.*")}
    binaries = {"empty.jar": base64.b64encode(empty_jar.getvalue()).decode()}
    return core("ConfigMap", "jobs", namespace, data=texts, binaryData=binaries)


def application(name: str, namespace: str = "etl", **spec: object) -> Object:
    """Runs jobs/NAME.py, with `spec` laid over the defaults. The driver has all of jobs/ in /opt/job."""
    whole: Object = {
        "queue": "root.test",
        "type": "Python",
        "mainApplicationFile": f"local:///opt/job/{name}.py",
        "volumes": [{"name": "jobs", "configMap": {"name": "jobs"}}],
        **spec,
    }
    whole["driver"] = {"volumeMounts": [{"name": "jobs", "mountPath": "/opt/job"}], **whole.get("driver", {})}
    manifest = resource("SparkApplication", name, whole)
    manifest["metadata"]["namespace"] = namespace
    return manifest


def accepts_jobs() -> bool:
    try:
        kubectl("create", "--dry-run=server", "--filename=-", stdin=json.dumps(application("trial")))
    except CommandError:
        return False
    return True


def submit(name: str, namespace: str = "etl", **spec: object) -> Job:
    apply(job_files(namespace), application(name, namespace, **spec))
    return Job(namespace, name)


def declare_queue(**spec: object) -> None:
    """Declares or changes root.test, the only queue under root. By default it has all of both partitions."""
    # The quickest start for JVMs that live for seconds.
    java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    defaults = {"spark.ui.enabled": "false"}
    for role in ("driver", "executor"):
        defaults[f"spark.{role}.memory"] = "512m"
        defaults[f"spark.{role}.extraJavaOptions"] = java
        defaults[f"spark.kubernetes.{role}.request.cores"] = "100m"
    # Memory alone, so that limits don't depend on how many cores the machine has.
    root = {"cluster": {"resourceCalculator": "Memory"}, "sparkDefaults": defaults}
    whole = {"capacity": "100%"}
    leaf = {**whole, "defaultPartition": "batch", "partitions": {"batch": whole, "adhoc": whole}, **spec}
    apply(resource("Queue", "root", root), resource("Queue", "root.test", leaf))
    queues_are_ready()


def queues_are_ready() -> None:
    def ready(queue: Object) -> bool:
        return condition(queue, "Ready").get("status") == "True"

    until("every queue is Ready", lambda: all(map(ready, items("bq"))))


def sleeper(memory: str) -> Object:
    """A container that ignores SIGTERM, as any process 1 does that has no handler."""
    return {
        "name": "sleeper",
        "image": release.setting("SPARK_IMAGE"),
        "command": ["sleep", "3600"],
        "resources": {"requests": {"memory": memory}},
        "securityContext": {
            "runAsUser": 185,
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def plain_driver(name: str, *command: str) -> Object:
    """A pod in root.test that says it is a Spark driver with a UI, and runs `command`."""
    escaped = [word.replace("$", "$$") for word in command]
    container = sleeper("256Mi") | {
        "command": escaped,
        "ports": [{"name": "spark-ui", "containerPort": 4040}],
    }
    spec = {"schedulerName": "bobbin", "restartPolicy": "Never", "containers": [container]}
    pod = core("Pod", name, "etl", spec=spec)
    pod["metadata"]["labels"] = {
        "bobbin.dev/queue": "test",
        "spark-role": "driver",
        "spark-app-selector": name,
    }
    return pod
