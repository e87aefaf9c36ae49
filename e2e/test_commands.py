"""The everyday commands, with nothing but a kubeconfig, on one real job."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import release
from harness.commands import bobbin, environment, kubeconfig_of
from harness.kube import PATIENCE_SECONDS, CommandError, items, kubectl, run, until
from harness.spark import declare_queue, submit

pytestmark = pytest.mark.usefixtures("cluster")


def test_a_real_job_is_shown_explained_and_followed_to_its_end(tmp_path: Path) -> None:
    declare_queue()
    job = submit("hold", executor={"instances": 1})
    app = f"{job.namespace}/{job.name}"
    job.reaches("started")
    [executor] = job.until("an executor runs", lambda: job.running("executor"))

    def listed() -> list[tuple[str, str, int]]:
        page = json.loads(run(bobbin(), "list", "--all-namespaces", "--output=json"))
        return [(item["name"], item["state"], item["runningPods"]) for item in page["items"]]

    job.until("it is listed", lambda: ("hold", "RUNNING", 2) in listed())
    [user] = json.loads(run(bobbin(), "top", "test", "--partition=batch", "--output=json"))["users"]
    assert user["name"] == job.status()["user"]
    assert user["used"]["memory"] == 2 << 30
    assert app in run(bobbin(), "explain", app)

    number = executor["metadata"]["labels"]["spark-exec-id"]
    started = f"Starting executor ID {number}"
    job.until("the executor logs", lambda: started in run(bobbin(), "logs", app, "--executor", number))
    assert len(run(bobbin(), "logs", app, "--executor=driver", "--tail=2").splitlines()) == 2
    log = tmp_path / "log"
    with log.open("w") as out, subprocess.Popen([bobbin(), "logs", app, "--follow"], stdout=out) as follow:
        try:
            job.until("its log is followed", lambda: "GATE started" in log.read_text())
            job.open("started")
            assert follow.wait(PATIENCE_SECONDS) == 0
        finally:
            follow.kill()
    assert "\nRESULT 100\n" in log.read_text()


def test_a_tenant_sees_their_own_jobs_a_port_forward_all_and_the_network_none(tmp_path: Path) -> None:
    declare_queue()
    job = submit("hold", suspend=True)

    def listed(account: str, namespace: str) -> str:
        env = environment(KUBECONFIG=kubeconfig_of(account, namespace, tmp_path))
        command = [str(bobbin()), "list", "--all-namespaces"]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    until("its namespace sees it", lambda: job.name in listed("spark", job.namespace))
    assert job.name not in listed("spark", "default")
    assert job.name not in listed("default", job.namespace)

    # The API server's proxy to a Service brings no credentials, as a pod's request doesn't.
    service = f"/api/v1/namespaces/{release.NAMESPACE}/services/bobbin:http/proxy"
    for route in ("/", "/api/v1/applications", "/ws/v1/cluster/apps"):
        with pytest.raises(CommandError, match="takes Kubernetes credentials"):
            kubectl("get", "--raw", f"{service}{route}")

    # Each in turn, since one is a standby.
    for pod in items("pods", "--namespace", release.NAMESPACE, "--selector=bobbin.dev/component=operator"):
        forward = ["kubectl", "port-forward", "-n", release.NAMESPACE, pod["metadata"]["name"], ":8088"]
        with subprocess.Popen(forward, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                address = process.stdout.readline().split()[2]
                assert job.name in run(bobbin(), "list", "--all-namespaces", f"--operator=http://{address}")
            finally:
                process.kill()
