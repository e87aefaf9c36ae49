"""A ScheduledSparkApplication whose runs are real jobs. tests/cluster/schedules.rs has its policies."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import release
from harness.commands import as_tenant
from harness.kube import apply, get, kubectl, resource, run, until
from harness.spark import Job, application, declare_queue, job_files


@pytest.mark.usefixtures("cluster")
def test_a_run_that_falls_due_while_the_leader_is_replaced_runs_once_as_its_author(tmp_path: Path) -> None:
    declare_queue()
    apply(job_files("etl"))
    author = as_tenant("etl", "edit", tmp_path)
    due = (datetime.now(timezone.utc) + timedelta(seconds=70)).replace(second=0, microsecond=0)
    local = due.astimezone(timezone(timedelta(hours=5, minutes=45)))
    spec = {
        "schedule": f"{local.minute} {local.hour} * * *",
        "timeZone": "Asia/Kathmandu",
        "template": application("alone")["spec"],
    }
    manifest = json.dumps(resource("ScheduledSparkApplication", "daily", spec))
    run(*author, "kubectl", "create", "--filename=-", stdin=manifest)
    try:
        until("it is nearly due", lambda: datetime.now(timezone.utc) > due - timedelta(seconds=5))
        kubectl("delete", "pods", "--namespace", release.NAMESPACE, "-l", "bobbin.dev/component=operator")
        until("there is a new leader", release.is_ready)
        name = f"daily-{int(due.timestamp())}"
        until(
            "it has completed",
            lambda: get("bsched", "daily", "-n", "etl").get("status", {}).get("pastSuccessfulRunNames"),
        )
        assert kubectl("get", "bapp", "--namespace=etl", "--output=name").split() == [
            f"sparkapplication.bobbin.dev/{name}"
        ]
        assert Job("etl", name).status()["user"] == "system:serviceaccount:etl:tenant-edit"
        following = get("bsched", "daily", "-n", "etl")["status"]["nextRun"]
        assert following == (due + timedelta(days=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    finally:
        kubectl("delete", "bsched", "daily", "--namespace=etl")
