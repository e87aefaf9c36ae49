"""The admission policy of namespaces that use the shuffle service. Every pod here is a dry run or unbound."""

import json
from collections.abc import Iterator

import pytest

from harness.kube import CommandError, Object, apply, get, kubectl, until
from harness.release import SHUFFLE_ROOT

OPTED_IN, BASELINE = "etl", "baseline"
EXECUTOR = {"spark-role": "executor", "spark-app-selector": "spark-1"}


def pod(container: Object | None = None, metadata: Object | None = None, **spec: object) -> Object:
    main = {"name": "main", "image": "bobbin.test/none", **(container or {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "probe", **(metadata or {})},
        "spec": {"schedulerName": "none", "containers": [main], **spec},
    }


def context(**fields: object) -> Object:
    return {"securityContext": fields}


def executor(labels: Object = EXECUTOR, path: str = SHUFFLE_ROOT, **mount: object) -> Object:
    mounts = [{"name": "local", "mountPath": "/local", **mount}]
    volumes = [{"name": "local", "hostPath": {"path": path}}]
    return pod({"volumeMounts": mounts}, {"labels": labels}, hostNetwork=True, volumes=volumes)


def refusal(namespace: str, candidate: Object) -> str:
    try:
        kubectl("create", "-n", namespace, "--dry-run=server", "--filename=-", stdin=json.dumps(candidate))
    except CommandError as error:
        return str(error)
    return ""


@pytest.fixture(scope="module", autouse=True)
def namespaces(installed: None) -> Iterator[None]:
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": BASELINE, "labels": labels}})
    until("the namespace takes pods", lambda: not refusal(BASELINE, pod()))
    until("the policy is in force", lambda: refusal(OPTED_IN, pod(hostPID=True)))
    yield
    kubectl("delete", "namespace", BASELINE, "--wait=false")


PRIVILEGED = {"name": "side", "image": "bobbin.test/none", **context(privileged=True)}
UNCONFINED = {"type": "Unconfined"}
APPARMOR = {"container.apparmor.security.beta.kubernetes.io/main": "unconfined"}
ELSEWHERE = {"host": "127.0.0.1", "port": 1}
BEYOND_BASELINE = [
    ("only Spark executors", pod(hostNetwork=True)),
    ("only Spark executors", executor({**EXECUTOR, "spark-role": "driver"}, subPath="spark-1")),
    ("the only hostPath", executor(path="/var/lib", subPath="spark-1")),
    ("the only hostPath", executor(path=f"{SHUFFLE_ROOT}/spark-2", subPath="spark-1")),
    ("subPath equal", executor()),
    ("subPath equal", executor(subPath="spark-2")),
    ("subPath equal", executor(subPath=".service")),
    ("subPath equal", executor(subPathExpr="spark-1")),
    ("subPath equal", executor({"spark-role": "executor"})),
    ("subPath equal", executor({**EXECUTOR, "spark-app-selector": ""})),
    ("hostPID", pod(hostPID=True)),
    ("hostIPC", pod(hostIPC=True)),
    ("hostPort", pod({"ports": [{"containerPort": 80, "hostPort": 80}]})),
    ("hostPort", pod({"ports": [{"containerPort": 80}]}, {"labels": EXECUTOR}, hostNetwork=True)),
    ("name a host", pod({"livenessProbe": {"tcpSocket": ELSEWHERE}})),
    ("name a host", pod({"lifecycle": {"preStop": {"httpGet": ELSEWHERE}}})),
    ("privileged", pod(context(privileged=True))),
    ("privileged", pod(initContainers=[PRIVILEGED])),
    ("capabilities", pod(context(capabilities={"add": ["CHOWN", "SYS_ADMIN"]}))),
    ("procMount", pod(context(procMount="Unmasked"), hostUsers=False)),
    ("seccomp", pod(context(seccompProfile=UNCONFINED))),
    ("seccomp", pod(securityContext={"seccompProfile": UNCONFINED})),
    ("AppArmor", pod(context(appArmorProfile=UNCONFINED))),
    ("AppArmor", pod(metadata={"annotations": APPARMOR})),
    ("seLinuxOptions", pod(context(seLinuxOptions={"type": "spc_t"}))),
    ("seLinuxOptions", pod(securityContext={"seLinuxOptions": {"user": "system_u"}})),
    ("sysctls", pod(securityContext={"sysctls": [{"name": "kernel.msgmax", "value": "1"}]})),
]
WITHIN_BASELINE = [
    pod(),
    pod({"ports": [{"containerPort": 80}], "readinessProbe": {"httpGet": {"port": 80}}}),
    pod(context(runAsUser=0, capabilities={"add": ["CHOWN"]}, seLinuxOptions={"type": "container_t"})),
    pod(securityContext={"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]}),
    pod(volumes=[{"name": "scratch", "emptyDir": {}}]),
]


@pytest.mark.parametrize(("message", "candidate"), BEYOND_BASELINE)
def test_what_baseline_refuses_is_refused(message: str, candidate: Object) -> None:
    assert "violates PodSecurity" in refusal(BASELINE, candidate)
    assert message in refusal(OPTED_IN, candidate).partition("denied request")[2]


@pytest.mark.parametrize("candidate", WITHIN_BASELINE)
def test_what_baseline_admits_is_admitted(candidate: Object) -> None:
    assert refusal(BASELINE, candidate) == ""
    assert refusal(OPTED_IN, candidate) == ""


def test_an_executor_gets_the_host_network_and_its_own_directory() -> None:
    assert refusal(OPTED_IN, executor(subPath="spark-1")) == ""


def test_other_namespaces_are_left_alone() -> None:
    assert refusal("default", pod(hostPID=True)) == ""


def test_an_admitted_pod_cannot_be_changed_into_a_refused_one() -> None:
    target = ("--namespace", OPTED_IN, "pod", "probe")
    kubectl("create", "--namespace", OPTED_IN, "--filename=-", stdin=json.dumps(executor(subPath="spark-1")))
    try:
        kubectl("label", *target, "spark-exec-inactive=true")
        with pytest.raises(CommandError, match="subPath equal"):
            kubectl("label", *target, "--overwrite", "spark-app-selector=spark-2")
        path = f"/api/v1/namespaces/{OPTED_IN}/pods/probe/ephemeralcontainers"
        debugged = get(*target)
        debugged["spec"]["ephemeralContainers"] = [PRIVILEGED]
        with pytest.raises(CommandError, match="privileged and hostProcess"):
            kubectl("replace", "--raw", path, "--filename=-", stdin=json.dumps(debugged))
    finally:
        kubectl("delete", *target)
