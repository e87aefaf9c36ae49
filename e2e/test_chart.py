"""The chart: what it renders, what it grants, and what an upgrade and an uninstall leave."""

import json

import pytest

from harness import release
from harness.kube import EXAMPLES, CommandError, Object, apply, get, items, kubectl, until
from harness.release import CHART, NAME, NAMESPACE, helm
from harness.spark import declare_queue

OPERATOR = f"system:serviceaccount:{NAMESPACE}:bobbin"
SHUFFLE = f"system:serviceaccount:{NAMESPACE}:bobbin-shuffle"
DRIVER = "system:serviceaccount:etl:spark"


def render(values: Object) -> str:
    files = ("--values", str(EXAMPLES / "values.yaml"), "--values", "-")
    return helm("template", NAME, CHART, *files, stdin=json.dumps(values))


def test_it_renders_the_same_each_time() -> None:
    values = {"shuffleService": {"extraRoots": ["/mnt/a", "/mnt/b"]}}
    first = render(values)
    assert first.count("kind: CustomResourceDefinition") == 5
    assert render(values) == first


def test_the_webhook_is_on_unless_it_is_switched_off() -> None:
    parts = ("MutatingWebhookConfiguration", "--admission", 'admission: "true"')
    on, off = render({}), render({"admission": {"enabled": False}})
    assert [(part in on, part in off) for part in parts] == [(True, False)] * len(parts)
    assert "kind: APIService" in off
    assert "kind: APIService" not in render({"admission": {"enabled": False}, "web": {"enabled": False}})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"jobNamespace": []}, "jobNamespace"),
        ({"jobNamespaces": [{"name": "Etl"}]}, "jobNamespaces/0/name"),
        ({"jobNamespaces": [{"name": "etl"}, {"name": "etl"}]}, "lists etl twice"),
        ({"jobNamespaces": [{"name": NAMESPACE}, {"name": "bobbin-system"}]}, "the operator no namespace"),
        ({"admission": {"enable": False}}, "admission"),
        ({"spark": {"historyServer": "https://ana:pw@history.test"}}, "spark/historyServer"),
        (
            {"shuffleService": {"enabled": False}, "jobNamespaces": [{"name": "a", "shuffleService": True}]},
            "set shuffleService.enabled=true",
        ),
        ({"logs": {"s3": {"url": "bucket/logs"}}}, "logs/s3/url"),
        ({"historyServer": {"enabled": True}, "gateway": {"enabled": False}}, "needs the gateway"),
        ({"shuffleService": {"root": "/"}}, "shuffleService/root"),
        ({"shuffleService": {"root": "/var/lib/.."}}, "shuffleService/root"),
        ({"shuffleService": {"extraRoots": ["/mnt"]}}, "shuffleService/extraRoots/0"),
        ({"shuffleService": {"extraRoots": ["/mnt/a", "/mnt/a"]}}, "/mnt/a at or below /mnt/a"),
        ({"shuffleService": {"extraRoots": ["/var/lib"]}}, "at or below /var/lib:"),
        ({"shuffleService": {"minimumFreePercent": 100}}, "shuffleService/minimumFreePercent"),
    ],
)
def test_a_bad_value_is_refused(values: Object, message: str) -> None:
    with pytest.raises(CommandError, match=message):
        render(values)


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("user", "verb", "resource", "namespace", "allowed"),
    [
        (OPERATOR, "create", "pods", "etl", True),
        (OPERATOR, "create", "pods", "kube-system", False),
        (OPERATOR, "create", "services", "etl", True),
        (OPERATOR, "create", "services", "kube-system", False),
        (OPERATOR, "create", "secrets", "etl", True),
        (OPERATOR, "get", "secrets", "etl", False),
        (OPERATOR, "delete", "secrets", "etl", False),
        (OPERATOR, "list", "secrets", NAMESPACE, False),
        (OPERATOR, "get", "runtimeclasses", "", True),
        (OPERATOR, "get", "priorityclasses", "", True),
        (OPERATOR, "patch", "queues", "", True),
        (OPERATOR, "delete", "queues", "", False),
        (OPERATOR, "patch", "persistentvolumes", "", True),
        (OPERATOR, "create", "persistentvolumes", "", False),
        (SHUFFLE, "list", "pods", "", True),
        (SHUFFLE, "delete", "pods", "etl", False),
        (SHUFFLE, "get", "secrets", "etl", False),
        (DRIVER, "create", "pods", "etl", True),
        (DRIVER, "create", "pods", "analytics", False),
        (DRIVER, "get", "secrets", "etl", False),
    ],
)
def test_each_account_may_do_only_its_job(
    user: str, verb: str, resource: str, namespace: str, allowed: bool
) -> None:
    groups = {"queues": "bobbin.dev", "runtimeclasses": "node.k8s.io", "priorityclasses": "scheduling.k8s.io"}
    group = groups.get(resource, "")
    attributes = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": attributes},
    }
    answer = json.loads(kubectl("create", "--output=json", "--filename=-", stdin=json.dumps(review)))
    assert answer["status"]["allowed"] is allowed


@pytest.mark.usefixtures("installed")
def test_the_service_serves_metrics() -> None:
    metrics = kubectl("get", "--raw", f"/api/v1/namespaces/{NAMESPACE}/services/bobbin:http/proxy/metrics")
    assert "# TYPE bobbin_" in metrics


def has_claim(namespace: str) -> bool:
    return bool(items("pvc", "--namespace", namespace, f"--selector=app.kubernetes.io/instance={NAME}"))


@pytest.mark.usefixtures("cluster")
def test_namespaces_and_queues_outlive_upgrades_and_an_uninstall() -> None:
    declare_queue()
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "older", "labels": {"team": "a"}}})
    uids = {kind: {o["metadata"]["uid"] for o in items(kind)} for kind in ("bq", "bpart", "crd")}
    kubectl("label", "crd", "queues.bobbin.dev", "app.kubernetes.io/version-")

    release.install("--take-ownership", jobNamespaces=[{"name": "older", "requireBobbin": True}])
    assert "app.kubernetes.io/version" in get("crd", "queues.bobbin.dev")["metadata"]["labels"]
    assert get("namespace", "older")["metadata"]["labels"]["team"] == "a"
    assert has_claim("older")
    assert get("serviceaccount", "spark", "--namespace=older")

    release.install(jobNamespaces=[{"name": "older", "shuffleService": False}])
    until("the claims are gone", lambda: not has_claim("older") and not has_claim("etl"))

    helm("uninstall", NAME, "--wait")
    until("the release's pods are gone", lambda: not items("pods", "--namespace", NAMESPACE))
    assert {kind: {o["metadata"]["uid"] for o in items(kind)} for kind in uids} == uids
    for namespace in ("older", "etl", "analytics", "default"):
        assert get("namespace", namespace)["status"]["phase"] == "Active"

    kubectl("delete", "namespace", "older", "--wait=false")
    release.install()
