"""Where Spark pods ran, kept by a watch since executors' pods are deleted as they end."""

from dataclasses import dataclass
from pathlib import Path

from harness.kube import items


@dataclass(frozen=True)
class Placements:
    path: Path

    WATCH = (
        *("kubectl", "get", "pods", "--all-namespaces", "--watch", "--selector=spark-role"),
        "--field-selector=spec.nodeName!=",
        r'--output=jsonpath={.metadata.labels.spark-role} {.metadata.name} {.spec.nodeName}{"\n"}',
    )

    def pools(self, role: str) -> dict[str, str]:
        """The `pool` label of the node of each pod that has had that role, by the pod's name."""
        pools = {node["metadata"]["name"]: node["metadata"]["labels"].get("pool") for node in items("nodes")}
        rows = map(str.split, self.path.read_text().splitlines())
        return {pod: pools[node] for its_role, pod, node in rows if its_role == role}
