"""Apache Livy's server, whose spark-submit is Bobbin."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.commands import as_tenant, bobbin, environment
from harness.kube import EXAMPLES, ROOT, get, items, kubectl, run, until
from harness.servers import free_port
from harness.spark import Job, declare_queue


@pytest.mark.usefixtures("cluster")
def test_a_batch_lands_in_its_queue_as_its_proxy_user_once_livy_may_submit_as_them(tmp_path: Path) -> None:
    declare_queue()
    jars = Path(run(ROOT / "e2e/hadoop/build").strip(), "livy/classpath").read_text()
    port = free_port("127.0.0.1")
    settings = {
        "server.host": "127.0.0.1",
        "server.port": port,
        "spark.master": "k8s://https://kubernetes.default.svc",
        "spark.deploy-mode": "cluster",
        "impersonation.enabled": "true",
        "file.local-dir-whitelist": ROOT / "e2e/jobs",
        "ui.enabled": "false",
    }
    (tmp_path / "livy.conf").write_text("".join(f"livy.{key}={value}\n" for key, value in settings.items()))
    path = f"{bobbin().parent}:{os.environ['PATH']}"
    env = environment(SPARK_HOME=EXAMPLES / "livy", LIVY_CONF_DIR=tmp_path, LIVY_LOG_DIR=tmp_path, PATH=path)
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", jars, "org.apache.livy.server.LivyServer"]
    curl = ["curl", "-fsS", "--noproxy", "*", "-H", "Content-Type: application/json"]
    batches = f"http://127.0.0.1:{port}/batches"

    def submit() -> tuple[str, str]:
        """The batch's last state, and its log."""
        batch = {"file": f"file://{ROOT}/e2e/jobs/alone.py", "queue": "test", "proxyUser": "ana"}
        own = f"{batches}/{json.loads(run(*curl, '--data', json.dumps(batch), batches))['id']}"
        until("the batch ends", lambda: json.loads(run(*curl, own))["state"] in ("success", "dead"))
        return json.loads(run(*curl, own))["state"], run(*curl, f"{own}/log?size=1000")

    with subprocess.Popen([*as_tenant("etl", "edit", tmp_path), *java], env=env, cwd=tmp_path) as livy:
        try:
            until(
                "Livy listens", lambda: subprocess.run([*curl, batches], capture_output=True).returncode == 0
            )
            state, log = submit()
            assert state == "dead"
            assert "may not submit as ana" in log
            right = ("--clusterrole=bobbin-submit-as", "--serviceaccount=etl:tenant-edit")
            kubectl("create", "clusterrolebinding", "livy", *right)
            state, log = submit()
            assert state == "success", log
        finally:
            livy.kill()
            kubectl("delete", "clusterrolebinding", "livy", "--ignore-not-found")
    [job] = [Job("etl", one["metadata"]["name"]) for one in items("bapp", "--namespace=etl")]
    assert job.result() == "4950"
    charged = get("pod", f"{job.name}-driver", "--namespace=etl")["metadata"]["annotations"]
    assert [charged[f"bobbin.dev/charged-{key}"] for key in ("user", "queue")] == ["ana", "root.test"]
