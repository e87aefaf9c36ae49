"""A notebook's Spark Connect server, with stock pyspark on this machine as its client."""

import re
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.commands import as_tenant, bobbin, serving
from harness.kube import ROOT, CommandError, get, items, kubectl, run, until
from harness.spark import Job, declare_queue


@pytest.fixture
def queue(cluster: None) -> Iterator[None]:
    declare_queue()
    # Installing the client can take longer than the server stays idle.
    run(ROOT / "e2e/env/tools", "connect", "true")
    yield
    kubectl("delete", "bconn", "--all", "--all-namespaces")


def query(url: str, step: str = "sum") -> str:
    notebook = ROOT / "e2e/clients/notebook.py"
    return run(ROOT / "e2e/env/tools", "connect", "python", notebook, url, step).strip()


def used() -> str:
    return str(get("bq", "root.test")["status"]["memory"]["used"])


@pytest.mark.usefixtures("queue")
def test_a_server_is_its_users_is_charged_and_gives_everything_back_when_idle(tmp_path: Path) -> None:
    user, stranger = as_tenant("etl", "edit", tmp_path), as_tenant("analytics", "admin", tmp_path)
    connect = [*user, str(bobbin()), "connect", "--queue", "test"]
    settings = ["--idle-timeout=45s", "--conf=spark.dynamicAllocation.executorIdleTimeout=5s"]
    with serving(*connect, *settings) as (command, url):
        assert re.fullmatch(r"sc://localhost:\d+/;token=[0-9a-f]{64}", url)
        assert query(url) == "499500"
        session = f"{url};session_id={uuid.uuid4()}"
        query(session, "start-stream")
        last_query = time.monotonic()
        [server] = items("bconn", "--namespace=etl")
        job = Job("etl", server["metadata"]["name"])
        [driver] = job.running("driver")
        charged = [
            driver["metadata"]["annotations"][f"bobbin.dev/charged-{key}"] for key in ("user", "queue")
        ]
        assert charged == ["system:serviceaccount:etl:tenant-edit", "root.test"]
        assert max(point["running"] for point in job.status()["executorHistory"]) >= 1

        with serving(*connect, "--idle-timeout=0m45s") as (_, again):
            assert again.split(";")[1] == url.split(";")[1]
        with pytest.raises(CommandError, match="runs with other settings"):
            run(*connect, "--idle-timeout=2h")
        for wrong in (url.split(";")[0], url[:-8]):
            with pytest.raises(CommandError, match="UNAUTHENTICATED"):
                query(wrong)
        with pytest.raises(CommandError, match="forbidden"):
            run(*stranger, bobbin(), "connect", "--namespace=etl", "--name", job.name)

        job.until("only the server is charged", lambda: used() == "1024Mi")
        # The stream has no client and no task, and still keeps the server up.
        job.until("the idle timeout is well past", lambda: time.monotonic() > last_query + 55)
        query(session, "stop-stream")
        assert command.wait(120) == 0
    assert get("bconn", job.name, "--namespace=etl")["status"]["state"] == "Stopped"
    until("nothing is charged", lambda: used() in ("0", "0Mi"))

    with serving(*connect) as (_, url):
        assert get("bconn", job.name, "--namespace=etl")["status"]["state"] == "Ready"
        run(*connect, "--stop")
    until(
        "all of it has gone",
        lambda: not items("bapp,services,secrets", "-n", "etl", "-l", "bobbin.dev/owner"),
    )
