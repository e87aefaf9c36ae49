"""Spark UIs through the gateway, the History Server, and the page that leads to them, in a real browser."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import release
from harness.commands import as_tenant, bobbin, browse, serving
from harness.kube import ROOT, CommandError, apply, kubectl, run, until
from harness.spark import declare_queue, plain_driver, submit

GATEWAY = "http://localhost:18088"


@pytest.fixture
def history(cluster: None) -> Iterator[None]:
    release.install(historyServer={"enabled": True, "heap": "512m", "resources": {"requests": None}})
    yield
    kubectl("delete", "pods", "--all-namespaces", "--selector=spark-role", "--now")
    release.install()


def fetch(url: str) -> tuple[int, str]:
    body, _, code = run(
        "curl", "-sSL", "--path-as-is", "--noproxy", "*", "-w", "\n%{http_code}", url
    ).rpartition("\n")
    return int(code), body


@pytest.mark.usefixtures("history")
def test_one_link_leads_to_a_ui_and_then_its_history_and_no_tenant_gets_anothers(tmp_path: Path) -> None:
    declare_queue(maximumDriverShare="100%")
    conf = {"spark.ui.enabled": "true", "spark.hadoop.db.password": "hunter2"}
    job = submit("shown", sparkConf=conf, executor={"instances": 1})
    job.reaches("shown")
    id_ = job.status()["sparkApplicationId"]
    editor, stranger = as_tenant("etl", "edit", tmp_path), as_tenant("analytics", "admin", tmp_path)

    def link(tenant: list[str], namespace: str) -> str:
        route = f"{release.WEB}/api/v1/ui?namespace={namespace}&name={id_}"
        return GATEWAY + str(json.loads(run(*tenant, "kubectl", "get", "--raw", route))["path"])

    for tenant in (stranger, as_tenant("etl", "view", tmp_path)):
        with pytest.raises(CommandError, match="may not get pods/proxy in namespace etl"):
            link(tenant, "etl")

    with serving(*editor, "kubectl", "proxy", "--port=0") as (_, said):
        proxy = f"http://{said.split()[-1]}"
        browse("no_tunnel", proxy)
        with serving(*editor, bobbin(), "ui", "shown") as (_, own):
            assert "the daily totals" in fetch(own)[1]
            browse("running", proxy)
            code = (ROOT / "e2e" / "jobs" / "hostile_ui.py").read_text()
            apply(plain_driver("hostile", "python3", "-c", code, proxy))
            until("it listens", lambda: "LISTENING" in run("sh", "-c", "kubectl logs -n etl hostile || true"))
            browse("hostile", proxy)

            job.open("shown")
            assert job.end()["state"] == "FAILED"
            browse("failed", proxy)
            assert "the daily totals" in fetch(own)[1]

            # The stranger has a ticket for this id in their own namespace, and the server has it loaded.
            theirs = link(stranger, "analytics")
            ticket = theirs.split("/proxy/")[0]
            for url, refusal in [
                (theirs, 404),
                (theirs.replace(".analytics.", ".etl."), 403),
                (f"{ticket}/history/{id_}_etl/jobs/", 404),
                (f"{ticket}/static/../history/{id_}_etl/jobs/", 404),
                (f"{ticket}/api/v1/applications", 404),
            ]:
                assert fetch(url)[0] == refusal, url

    kubectl("delete", "bapp", "shown", "--namespace=etl", "--cascade=foreground")
    with serving(*editor, bobbin(), "ui", "shown", "--port=0") as (_, deleted):
        assert "the daily totals" in fetch(deleted)[1]


@pytest.mark.usefixtures("cluster")
def test_a_job_is_told_smaller_sizes_and_they_do(tmp_path: Path) -> None:
    declare_queue()
    job = submit("measured", executor={"instances": 1, "memory": "3g", "cores": 2})
    assert job.result() == "150"
    driver, executor = (job.status()["usage"][role] for role in ("driver", "executor"))
    assert (executor["chargedMiB"], executor["cores"], executor["peakBusyCores"]) == (5120, 2, 1)
    assert executor["peakMemoryMiB"] > executor["peakHeapMiB"] + 150
    for role in (driver, executor):
        assert 20 < role["peakHeapMiB"] < role["peakMemoryMiB"] < role["chargedMiB"]
        assert 0 < role["averageMillicores"] < 4000
    with serving(*as_tenant("etl", "view", tmp_path), "kubectl", "proxy", "--port=0") as (_, said):
        browse("measured", f"http://{said.split()[-1]}")

    kubectl("delete", "bapp", "measured", "--namespace=etl")
    sizes = {
        "memory": f"{executor['suggestedHeapMiB']}m",
        "memoryOverhead": f"{executor['suggestedOverheadMiB']}m",
        "cores": executor["suggestedCores"],
    }
    job = submit("measured", executor={"instances": 1, **sizes})
    assert job.result() == "150"
    assert job.status()["executor"]["chargedMiB"] == 5120 - 1024 * executor["slotsSaved"] < 5120
    assert "executorLosses" not in job.status()


@pytest.mark.usefixtures("cluster")
def test_the_page_explains_a_wait_until_the_job_starts(tmp_path: Path) -> None:
    declare_queue(maximumDriverShare="1%")
    first = submit("shown")
    first.until("it holds the drivers' share", lambda: first.running("driver"))
    second = submit("second", mainApplicationFile="local:///opt/job/shown.py")
    second.until("it waits", lambda: second.held("driver", "DriverLimit"))
    with serving(*as_tenant("etl", "view", tmp_path), "kubectl", "proxy", "--port=0") as (_, said):
        browse("waiting", f"http://{said.split()[-1]}")
