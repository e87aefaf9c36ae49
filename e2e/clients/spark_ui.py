"""Goes from the page to real Spark UIs in headless Chromium: spark_ui.py STEP PAGE_URL.

The e2e tests run the jobs, `kubectl proxy` and `bobbin ui`.
"""

import json
import re
import subprocess
import sys

from page import Visitor, visiting
from playwright.sync_api import Page, expect


def follow_ui_link(v: Visitor, name: str) -> Page:
    v.open(f"applications/etl/{name}")
    with v.page.context.expect_page() as opened:
        v.page.get_by_role("link", name="Spark UI").click()
    return opened.value


def tour(tab: Page, word: str) -> None:
    """Spark's pages that load their own scripts, templates and data."""
    expect(tab).to_have_url(re.compile(rf"^http://localhost:18088/[^/]+/{word}/bobbin-\w+/$"))
    failures: list[str] = []
    tab.on("pageerror", lambda error: failures.append(str(error)))
    tab.on("response", lambda answer: failures.append(answer.url) if answer.status >= 400 else None)
    tab.reload()
    ui = tab.frame_locator("iframe")
    expect(ui.locator("#completedJob-table")).to_contain_text("the daily totals")
    ui.get_by_role("link", name="Executors").click()
    expect(ui.locator("#active-executors-table tbody tr")).to_have_count(2)
    ui.get_by_role("link", name="Stages", exact=True).click()
    ui.locator("#completedStage-table a.name-link").first.click()
    expect(ui.locator("#active-tasks-table tbody")).to_contain_text("SUCCESS")
    ui.get_by_text("DAG Visualization").click()
    expect(ui.locator("#dag-viz-graph svg")).to_be_visible()
    ui.get_by_role("link", name="SQL / DataFrame").click()
    ui.get_by_role("link", name="the daily totals").click()
    expect(ui.locator("#plan-viz-graph svg")).to_contain_text("HashAggregate")
    ui.get_by_role("link", name="Environment").click()
    expect(ui.locator("body")).to_contain_text("spark.app.id")
    expect(ui.locator("body")).not_to_contain_text("hunter2")
    assert failures == []


def no_tunnel(v: Visitor) -> None:
    expect(follow_ui_link(v, "shown").get_by_role("main")).to_contain_text(
        "Run bobbin ui --namespace etl on this machine"
    )


def running(v: Visitor) -> None:
    tour(follow_ui_link(v, "shown"), "proxy")
    v.open("queues/root.test")
    expect(v.page.get_by_role("img", name=re.compile("Use over time: at most [1-9]"))).to_be_visible()
    assert v.page.locator(".plot .used").count() > 1
    expect(v.page.get_by_role("table", name="Largest holders")).to_contain_text(re.compile("admin.*100%"))
    v.shoot("trend")


def hostile(v: Visitor) -> None:
    tab = follow_ui_link(v, "hostile")
    ui = tab.frame_locator("iframe")
    found = json.loads(ui.locator("pre").inner_text())
    refused = dict.fromkeys(["read", "write", "cookie", "storage", "window", "tab", "worker"], "refused")
    alone = {"origin": "null", "opener": None, "referrer": "", "redirect": "its own /api/v1/applications"}
    assert found == refused | alone, found
    # Below the API server's own proxy, its script would have the viewer's rights.
    with tab.expect_console_message(lambda line: "frame-src" in line.text):
        ui.get_by_role("link", name="Leave").click()
    assert not any(frame.url.startswith(v.url.split("/apis/")[0]) for frame in tab.frames)


def failed(v: Visitor) -> None:
    tour(follow_ui_link(v, "shown"), "history")
    expect(v.page.locator(".warning.bad")).to_contain_text(
        re.compile("^Cause: LookupError: there is no ledger")
    )
    expect(v.page.get_by_role("img", name="Executors over time: at most 1")).to_be_visible()
    expect(v.cell("1 executor", "Would have done")).to_have_text("No advice")
    v.says("Waited", "Ran for")
    v.shoot("failed")
    v.page.get_by_role("link", name="Logs").click()
    expect(v.page.get_by_label("Log text")).to_contain_text("LookupError: there is no ledger")
    v.page.get_by_label("Log", exact=True).select_option(index=1)
    expect(v.page.get_by_label("Log text")).to_contain_text("Starting executor ID 1")
    v.shoot("log")
    v.page.go_back()
    expect(v.page.get_by_label("Log text")).to_contain_text("GATE shown")


def measured(v: Visitor) -> None:
    v.open("applications/etl/measured")
    advice = r"^memory: \d+m, memoryOverhead: \d+m, cores: 1$"
    expect(v.cell("1 executor", "Would have done")).to_have_text(re.compile(advice))
    expect(v.cell("1 executor", "Slots saved")).to_have_text(re.compile("^[1-9]$"))


def preempted(v: Visitor) -> None:
    v.open("applications/etl/busy")
    v.says("Preemption took 2 executors")
    expect(v.page.get_by_role("img", name="Executors over time: at most 4")).to_be_visible()
    lost = v.page.get_by_role("table", name="Lost executors")
    expect(lost.locator("tbody th")).to_have_text([re.compile("-exec-[12]$")] * 2)
    expect(lost.locator('[data-label="Cause"]')).to_have_text(["Preempted"] * 2)
    expect(lost.locator('[data-label="For"]')).to_have_text(["root.test.b"] * 2)


def waiting(v: Visitor) -> None:
    v.open("queues?partition=default")
    v.says("The partition default has no nodes")
    expect(v.page.locator("main .warning")).to_have_count(0)
    v.open("applications/etl/second")
    v.says("As of")
    expect(v.page.get_by_role("table", name="Holders")).to_contain_text("shown")
    subprocess.run(["kubectl", "delete", "bapp", "shown", "--namespace=etl"], check=True)
    # The first driver has its grace period to end in.
    expect(v.page.get_by_role("heading", level=1)).to_contain_text("RUNNING", timeout=120_000)
    expect(v.page.get_by_role("main")).not_to_contain_text("As of")


if __name__ == "__main__":
    steps = {one.__name__: one for one in (no_tunnel, running, hostile, failed, measured, preempted, waiting)}
    with visiting(sys.argv[2]) as visitor:
        steps[sys.argv[1]](visitor)
        assert visitor.errors == [], visitor.errors
