"""Logs after their pods have gone."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import release
from harness.commands import as_tenant, bobbin
from harness.kube import CommandError, apply, core, get, items, kubectl, run, until
from harness.nodes import drained, stopped
from harness.servers import minio
from harness.spark import declare_queue, plain_driver, submit

pytestmark = pytest.mark.usefixtures("cluster")

GATEWAY = ("--namespace", release.NAMESPACE, "--selector=bobbin.dev/component=gateway")


def logs(*args: str) -> str:
    return run(bobbin(), "logs", "--namespace=etl", *args)


def test_every_log_of_every_attempt_outlives_a_failed_job_and_is_its_namespaces_alone(tmp_path: Path) -> None:
    declare_queue()
    retry = {"type": "OnFailure", "onFailureRetries": 1, "onFailureRetryInterval": 1}
    job = submit("logged", restartPolicy=retry, executor={"instances": 1})
    assert job.end()["errorMessage"] == (
        "Cause: ValueError: invalid literal for int() with base 10: 'twelve'\n"
        "It began in a task on executor 1. The driver exited with code 1."
    )
    last_driver = job.log()
    until("the executors have gone", lambda: not job.pods("executor"))
    until(
        "the gateway has the end", lambda: logs("logged", "--executor=driver", "--attempt=2") == last_driver
    )
    before = logs("logged")
    kubectl("delete", "bapp", "logged", "--namespace=etl")
    until("its pods have gone", lambda: not items("pods", "--namespace=etl", "--selector=spark-role"))

    assert logs("logged") == before
    marks = re.findall(r"^==> (attempt \d, [^:]+):|^(\w+ OF ATTEMPT \d)$", before, re.MULTILINE)
    assert list(dict.fromkeys(header or line for header, line in marks)) == [
        text
        for n in (1, 2)
        for text in (
            f"attempt {n}, driver",
            f"DRIVER OF ATTEMPT {n}",
            f"attempt {n}, executor 1",
            f"TASK OF ATTEMPT {n}",
        )
    ]
    assert logs("logged", "--executor=driver", "--attempt=2") == last_driver
    assert logs("logged", "-e", "driver", "-a", "2", "--tail=3").splitlines() == last_driver.splitlines()[-3:]
    assert "DRIVER OF" not in logs("logged", "--executor=1")

    viewer, stranger = as_tenant("etl", "view", tmp_path), as_tenant("analytics", "admin", tmp_path)
    assert run(*viewer, bobbin(), "logs", "etl/logged") == before
    with pytest.raises(CommandError, match="forbidden"):
        run(*stranger, bobbin(), "logs", "etl/logged")
    for route in ("logs?namespace=etl&name=logged", "log?namespace=etl&job=logged&uid=0"):
        with pytest.raises(CommandError, match="may not get pods/log in namespace etl"):
            run(*stranger, "kubectl", "get", "--raw", f"{release.WEB}/api/v1/{route}")
        direct = f"/api/v1/namespaces/{release.NAMESPACE}/services/bobbin-gateway:api/proxy/{route}"
        with pytest.raises(CommandError, match=r"logged in|credentials"):
            run(*stranger, "kubectl", "get", "--raw", direct)


@pytest.fixture
def bucket(cluster: None, tmp_path: Path) -> Iterator[Path]:
    with minio(tmp_path) as store:
        store.request("logs", "PUT")
        keys = {"AWS_ACCESS_KEY_ID": store.key, "AWS_SECRET_ACCESS_KEY": store.secret}
        apply(core("Secret", "bucket", release.NAMESPACE, stringData=keys))
        s3 = {"url": "s3://logs/site", "endpoint": store.endpoint, "secretName": "bucket"}
        release.install(logs={"s3": s3, "jobSize": "2Mi"})
        yield tmp_path / "data" / "logs" / "site" / "v1" / "etl"
        kubectl("delete", "pods", "--namespace=etl", "--selector=spark-role", "--now")
        release.install()


def test_a_bucket_keeps_each_line_once_through_a_flood_a_restart_and_a_lost_node_until_it_is_old(
    bucket: Path,
) -> None:
    declare_queue(maximumDriverShare="100%")
    count = 'for n in $(seq 99999); do echo "line $n"; sleep 0.05; done'
    flood = "echo first; until [ -e /tmp/go ]; do sleep 1; done"
    # The kubelet rotates a large log within 10 s, and must not take the last line with it.
    flood += "; yes $(seq -s- 99) | head -c 60M; echo; sleep 12; echo last"
    apply(plain_driver("count", "bash", "-c", count))
    until("it counts", lambda: get("pod", "count", "--namespace=etl")["status"]["phase"] == "Running")
    until("its log is read", lambda: "line 9\n" in logs("count"))
    kubectl("delete", "pod", *GATEWAY)
    until("the gateway is back", release.is_ready)

    apply(plain_driver("flood", "bash", "-c", flood))
    # Or the kubelet may rotate the first line away before the gateway has come.
    listing = f"{release.WEB}/api/v1/logs?namespace=etl&name=flood"
    until("its start is read", lambda: "flood" in kubectl("get", "--raw", listing))
    kubectl("exec", "--namespace=etl", "flood", "--", "touch", "/tmp/go")
    until("the flood ends", lambda: get("pod", "flood", "--namespace=etl")["status"]["phase"] == "Succeeded")
    kept = until("its end is read", lambda: (text := logs("flood")).endswith("\nlast\n") and text)
    assert isinstance(kept, str)
    assert kept.startswith("first\n")
    assert kept.count("last") == 1
    assert "Bobbin: a part of this log is left out here" in kept
    assert sum(file.stat().st_size for file in (bucket / "flood").rglob("*") if file.is_file()) < 2 << 20

    seen = len(kubectl("logs", "--namespace=etl", "count").splitlines())
    node = get("pod", "count", "--namespace=etl")["spec"]["nodeName"]
    with drained(node, "bobbin.dev/component=gateway"):
        until("the gateway is on another node", release.is_ready)
        until("it has caught up", lambda: f"line {seen}\n" in logs("count"))
        with stopped(node):
            kubectl("delete", "pod", "count", "--namespace=etl", "--force", "--grace-period=0")
            until(
                "the gateway answers",
                lambda: subprocess.run([bobbin(), "logs", "etl/count", "--tail=0"]).returncode == 0,
            )
            lines = logs("count").splitlines()
    assert len(lines) >= seen
    assert lines == [f"line {n}" for n in range(1, len(lines) + 1)]

    kubectl("delete", "pod", "flood", "--namespace=etl")
    assert logs("flood").endswith("\nlast\n")
    values = json.loads(release.helm("get", "values", release.NAME, "--output=json"))["logs"]
    release.install(logs=values | {"maximumAge": "5s"})
    until("the bucket has none of them", lambda: not list(bucket.glob("*")))
    with pytest.raises(CommandError, match="flood"):
        logs("flood")
