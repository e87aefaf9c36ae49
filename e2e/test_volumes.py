"""Real Spark, and the gateway's logs, on local persistent volumes."""

from collections.abc import Iterator

import pytest

from harness import release
from harness.commands import bobbin
from harness.kube import CommandError, Object, apply, core, get, items, kubectl, run, until
from harness.spark import SUM_BELOW_A_MILLION, declare_queue, plain_driver, sleeper, submit

# Not the shuffle service's.
SPARKS = "--selector=app.kubernetes.io/name!=bobbin"
DISKS = ("disk-0", "disk-1", "disk-2")
# What Spark 4 asks of an on-demand claim.
MODE = "ReadWriteOncePod"
ROOT = "/var/lib/bobbin-e2e-disks"


def local_volume(name: str, node: str) -> Object:
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    spec = {
        "storageClassName": "local",
        "capacity": {"storage": "1Gi"},
        "accessModes": [MODE],
        "local": {"path": f"{ROOT}/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def storage_class(name: str, **metadata: object) -> Object:
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name, **metadata},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }


@pytest.fixture
def home(cluster: None) -> Iterator[str]:
    """The one node of the two in `batch` that has volumes."""
    node: str = items("nodes", "--selector=pool=batch")[-1]["metadata"]["name"]
    maker = {
        **sleeper("32Mi"),
        "command": ["mkdir", "-p", "--mode=777", *(f"{ROOT}/{disk}" for disk in DISKS)],
        "securityContext": {"runAsUser": 0},
        "volumeMounts": [{"name": "disks", "mountPath": ROOT}],
    }
    volumes = [{"name": "disks", "hostPath": {"path": ROOT, "type": "DirectoryOrCreate"}}]
    spec = {"nodeName": node, "restartPolicy": "Never", "containers": [maker], "volumes": volumes}
    apply(
        core("Pod", "disks", "default", spec=spec),
        storage_class("local"),
        *(local_volume(d, node) for d in DISKS),
    )
    until(
        "the disks are made", lambda: get("pod", "disks", "-n", "default")["status"]["phase"] == "Succeeded"
    )
    yield node
    kubectl("delete", "--namespace=default", "pod/disks", "storageclass/local")
    # These go once the job's pods have.
    kubectl("delete", "--wait=false", "--namespace=etl", "pvc", SPARKS)
    kubectl("delete", "--wait=false", "pv", *DISKS)


def test_a_job_with_local_volumes_runs_on_their_node(home: str) -> None:
    # Without the volumes, the three pods would be spread over both nodes.
    declare_queue()
    size = {"requests": {"storage": "1Gi"}}
    claim = {"storageClassName": "local", "accessModes": [MODE], "resources": size}
    apply(core("PersistentVolumeClaim", "data", "etl", spec={**claim, "volumeName": DISKS[0]}))
    data = "spark.kubernetes.driver.volumes.persistentVolumeClaim.data"
    scratch = "spark.kubernetes.executor.volumes.persistentVolumeClaim.spark-local-dir-1"
    job = submit(
        "reread",
        shuffle="Tracking",
        executor={"instances": 2},
        dynamicAllocation={"enabled": False},
        sparkConf={
            f"{data}.options.claimName": "data",
            f"{data}.mount.path": "/data",
            f"{scratch}.options.claimName": "OnDemand",
            f"{scratch}.options.storageClass": "local",
            f"{scratch}.options.sizeLimit": "1Gi",
            f"{scratch}.mount.path": "/scratch",
        },
    )
    job.reaches("shuffled")
    job.until("both executors run", lambda: len(job.running("executor")) == 2)
    assert [pod["spec"]["nodeName"] for pod in job.pods("driver") + job.pods("executor")] == [home] * 3
    assert sorted(c["spec"]["volumeName"] for c in items("pvc", "--namespace=etl", SPARKS)) == list(DISKS)
    job.open("shuffled")
    assert job.result() == f"first={SUM_BELOW_A_MILLION} second={SUM_BELOW_A_MILLION} map_runs=8"


@pytest.fixture
def default_class(cluster: None) -> Iterator[None]:
    """It has one volume, which is root's, as a new disk is."""
    node = items("nodes", "--selector=pool=batch")[0]["metadata"]["name"]
    release.on_node(node, f"mkdir -p {ROOT}/logs/lost+found; chmod 700 {ROOT}/logs/lost+found")
    volume = local_volume("logs", node)
    volume["spec"] |= {
        "storageClassName": "usual",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
    }
    apply(storage_class("usual", annotations={"storageclass.kubernetes.io/is-default-class": "true"}), volume)
    yield
    kubectl("delete", "--namespace", release.NAMESPACE, "deployment/bobbin-gateway", "pvc/bobbin-logs")
    kubectl("delete", "storageclass/usual", "pv/logs")
    release.install()
    kubectl("delete", "namespace/lent", "--ignore-not-found")


@pytest.mark.usefixtures("default_class")
def test_logs_on_a_claim_outlive_the_gateway_but_are_not_shown_to_a_later_namespace() -> None:
    namespaces = [{"name": name} for name in ("etl", "analytics", "default")]
    namespaces_too = [*namespaces, {"name": "lent", "shuffleService": False}]
    release.install(jobNamespaces=namespaces_too)
    declare_queue()
    pod = plain_driver("brief", "echo", "the first tenant's")
    pod["metadata"]["namespace"] = "lent"
    apply(pod)
    until("it ends", lambda: get("pod", "brief", "--namespace=lent")["status"]["phase"] == "Succeeded")
    until(
        "its log is kept",
        lambda: "brief" in kubectl("get", "--raw", f"{release.WEB}/api/v1/logs?namespace=lent&name=brief"),
    )
    kubectl("delete", "pod/brief", "--namespace=lent")
    kubectl("delete", "pod", "--namespace", release.NAMESPACE, "--selector=bobbin.dev/component=gateway")
    until("the gateway is back", release.is_ready)
    assert run(bobbin(), "logs", "lent/brief") == "the first tenant's\n"

    with pytest.raises(CommandError, match="has the class usual, which can't change"):
        release.upgrade(jobNamespaces=namespaces_too, logs={"storageClassName": "other"})
    kubectl("delete", "namespace/lent")
    # A bound claim can't shrink, and this must not ask it to.
    release.install(jobNamespaces=namespaces_too, logs={"size": "9000Mi"})
    assert kubectl("get", "--raw", f"{release.WEB}/api/v1/logs?namespace=lent&name=brief") == "[]"
