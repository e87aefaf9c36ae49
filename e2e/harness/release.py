"""Bobbin's Helm release."""

import json
import os
import tempfile
from pathlib import Path

from harness.kube import EXAMPLES, ROOT, CommandError, Object, items, kubectl, run, until

CHART = ROOT / "charts" / "bobbin"
NAME = NAMESPACE = "bobbin"
CLUSTER = ROOT / "e2e" / "env" / "cluster"
WEB = "/apis/operator.bobbin.dev/v1/views/cluster/web"
SHUFFLE_ROOT = "/var/lib/bobbin/shuffle"


def setting(name: str) -> str:
    if not os.environ.get(name):
        raise RuntimeError(f"{name} is not set: use make, or see CONTRIBUTING.md")
    return os.environ[name]


def helm(*args: str | Path, stdin: str = "") -> str:
    return run("helm", "--namespace", NAMESPACE, *args, stdin=stdin)


def upgrade(*flags: str, **values: object) -> None:
    upgrade_to(CHART, setting("OPERATOR_IMAGE"), *flags, **values)


def upgrade_to(chart: Path, image: str, /, *flags: str, **values: object) -> None:
    """Installs or upgrades from a packaged chart, with the examples' values and then `values`."""
    repository, _, tag = image.rpartition(":")
    ours: Object = {
        "image": {"repository": repository, "tag": tag},
        "spark": {"image": setting("SPARK_IMAGE")},
        "operator": {"logFormat": "text"},
    }
    service = values.pop("shuffleService", {})
    assert isinstance(service, dict)
    # No image is loaded on kind's control plane, so the service must not tolerate its taint.
    ours["shuffleService"] = {
        "cleaner": {"interval": "2s"},
        "maxUnavailable": "100%",
        "tolerations": [],
        **service,
    }
    with tempfile.TemporaryDirectory() as directory:
        helm("package", chart, "--destination", directory)
        [package] = Path(directory).iterdir()
        files = ["--values", str(EXAMPLES / "values.yaml"), "--values", "-"]
        command = ["upgrade", "--install", "--create-namespace", *files, *flags]
        helm(*command, NAME, package, stdin=json.dumps(ours | values))


def install(*flags: str, **values: object) -> None:
    upgrade(*flags, **values)
    until("the release is ready", is_ready)


def install_earlier() -> None:
    """Installs the release that `e2e/env/earlier-release` names."""
    # It refuses a root that holds files which it doesn't know.
    for node in items("nodes"):
        on_node(node["metadata"]["name"], f"rm -rf {SHUFFLE_ROOT}")
    scripts = ROOT / "e2e" / "env"
    source = Path(run(scripts / "earlier-release").strip())
    image = os.environ.get("EARLIER_IMAGE") or run(scripts / "cluster", "load-release", source).strip()
    namespaces = [{"name": "etl", "shuffleService": True}, {"name": "analytics"}, {"name": "default"}]
    upgrade_to(source / "charts" / "bobbin", image, jobNamespaces=namespaces)
    until("the earlier release is ready", is_ready)


def is_ready() -> bool:
    """Unlike `helm --wait`, this fails as soon as a container has crashed."""
    for pod in items("pods", "--namespace", NAMESPACE):
        for kind in ("initContainerStatuses", "containerStatuses"):
            for container in pod["status"].get(kind, []):
                assert not container["restartCount"], f"{container['name']} crashed: {container['lastState']}"
    # Until it has gone, an old leader may still submit a job with the old settings.
    operators = items("pods", "--namespace", NAMESPACE, "--selector=bobbin.dev/component=operator")
    if any("deletionTimestamp" in pod["metadata"] for pod in operators):
        return False
    try:
        kubectl("rollout", "status", "--namespace", NAMESPACE, "deployment,daemonset", "--timeout=2s")
        # Where a release has an APIService, its webhooks are reached that way, and it lags behind the pods.
        if kubectl("get", "apiservice", "v1.operator.bobbin.dev", "--ignore-not-found"):
            kubectl("get", "--raw", "/apis/operator.bobbin.dev/v1")
    except CommandError:
        return False
    return True


def shuffle_pods() -> list[Object]:
    return items("pods", "--namespace", NAMESPACE, "--selector=bobbin.dev/component=shuffle-service")


def shuffle_nodes() -> list[str]:
    return [pod["spec"]["nodeName"] for pod in shuffle_pods()]


def on_node(node: str, script: str) -> str:
    return run(CLUSTER, "on-node", node, "sh", "-ec", script)


def shuffle_files(application: str, root: str = SHUFFLE_ROOT) -> dict[str, list[str]]:
    """By node: the application's directory in a shuffle root, and all that is below it."""
    # The service may remove a directory while find is in it.
    find = 'find "$d" 2>/dev/null || test ! -e "$d" || echo "$d"'
    script = f"for d in {root}/_jobs/*/{application}; do {find}; done"
    return {node: on_node(node, script).splitlines() for node in shuffle_nodes()}


def diagnosis() -> str:
    """The state of the cluster, and the logs of the operator, the shuffle service and every driver."""
    statuses = r'{range .items[*]}{.kind} {.metadata.name} {.status}{"\n"}{end}'
    commands = [
        ["get", "pods", "--all-namespaces", "--output=wide"],
        ["get", "events", "--all-namespaces", "--field-selector=type=Warning"],
        ["get", "bq,bpart,bapp", "--all-namespaces", f"--output=jsonpath={statuses}"],
    ]
    for selector, lines in (("app.kubernetes.io/name=bobbin", 60), ("spark-role=driver", 150)):
        for pod in items("pods", "--all-namespaces", "--selector", selector):
            where = ["--namespace", pod["metadata"]["namespace"], pod["metadata"]["name"]]
            commands.append(["logs", *where, "--all-containers", f"--tail={lines}"])
    report = []
    for command in commands:
        try:
            report.append(f"$ kubectl {' '.join(command)}\n{kubectl(*command)}")
        except CommandError as error:
            report.append(str(error))
    return "\n".join(report)
