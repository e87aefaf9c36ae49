"""Uses the web page in headless Chromium: page.py SCENE URL.

tests/cluster/page.rs builds each scene, and runs this beside its admin.kubeconfig. SCREENSHOTS=DIR saves
pictures there.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, Route, expect, sync_playwright

HOSTILE = "<img src=x onerror=alert(1)>"
PROXY = "/apis/operator.bobbin.dev/v1/views/cluster/web"
WIDE = {"width": 1280, "height": 720}
PATIENCE_MS = 30_000
VIEWS = {
    "queues": "queues",
    "queue": "queues/root.analytics.adhoc",
    "applications": "applications",
    "explanation": "applications/jobs/funnel",
    "users": "users",
    "nodes": "nodes",
    "preemptions": "preemptions",
}


class Visitor:
    """One tab, with all that it requested and all that went wrong in it."""

    def __init__(self, page: Page, url: str) -> None:
        self.page = page
        self.url = url
        self.requests: list[str] = []
        self.errors: list[str] = []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: self.errors.append(line.text) if line.type == "error" else None)

    def open(self, fragment: str, prefix: str = "") -> None:
        """Follows a link from elsewhere, so nothing is left of the view before."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}{prefix}/#/{fragment}")
        expect(self.page.locator(".sheet, .empty, .facts").first).to_be_visible()

    def rows(self) -> Locator:
        return self.page.locator("tbody tr")

    def row(self, name: str) -> Locator:
        return self.rows().filter(has=self.page.locator("th").get_by_text(name, exact=True))

    def cell(self, name: str, column: str) -> Locator:
        return self.row(name).locator(f'[data-label="{column}"]')

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def says(self, *texts: str) -> None:
        for text in texts:
            expect(self.page.get_by_role("main")).to_contain_text(text)

    def tab_to(self, target: Locator) -> None:
        expect(target).to_be_visible()
        for _ in range(40):
            self.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"the Tab key never reached {target}")

    def shoot(self, name: str) -> None:
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def kubectl(*args: str) -> None:
    subprocess.run(["kubectl", "--kubeconfig=admin.kubeconfig", "--cache-dir=kubectl", *args], check=True)


def the_tree_has_the_figures_and_bars_to_scale(v: Visitor) -> None:
    v.open("")
    for column, text in {"Used": "256 GiB", "Guarantee": "128 GiB", "Of guarantee": "200%"}.items():
        expect(v.cell("adhoc", column)).to_have_text(text)
    whole = v.row("adhoc").locator(".bar").bounding_box()["width"]
    for kind, share in {"used": 1 / 8, "above": 1 / 8, "room": 1 / 4}.items():
        assert abs(v.row("adhoc").locator(f".{kind}").bounding_box()["width"] - share * whole) < 1, kind
    v.button("CPU").click()
    expect(v.cell("adhoc", "Used")).to_have_text("32 cores")
    v.page.get_by_role("navigation", name="Partitions").get_by_text("spot").click()
    expect(v.row("adhoc")).to_have_count(0)
    v.page.reload()
    expect(v.cell("training", "Used")).to_have_text("28 cores")


def links_bring_back_views_and_their_filters(v: Visitor) -> None:
    v.open("applications?state=WAITING&queue=root.analytics")
    expect(v.rows()).to_have_count(1)
    expect(v.cell("funnel", "State")).to_contain_text("QueueMaximum")
    v.page.get_by_label("State").select_option("Running")
    expect(v.cell("churn-study-driver", "Requested")).to_have_text("248 GiB")
    expect(v.cell("churn-study-driver", "Charged")).to_have_text("256 GiB")
    expect(v.cell("revenue", "Open")).to_have_text("Logs Spark UI")
    v.row("revenue").get_by_role("link", name="revenue").click()
    v.says(":4040")
    history = v.page.get_by_role("link", name="History")
    expect(history).to_have_attribute("href", re.compile("^https://history.test/history/bobbin-"))
    v.page.go_back()
    expect(v.page.get_by_label("State")).to_have_value("RUNNING")
    v.open("queues/root.etl.nightly")
    v.says("User limit factor1.1", "airflow Above limit", "ledger-rollup")
    v.open("nodes?partition=spot")
    expect(v.rows()).to_have_count(5)
    expect(v.cell("spare", "State")).to_have_text("Cordoned")
    v.open("queues/root.etl?partition=default")
    # Ten pods in one leaf, and in the other the 18 that the user limit allows.
    holders = v.page.get_by_role("table", name="Largest holders").locator("tbody tr")
    expect(holders).to_have_text(["airflow448 GiB100%"])
    v.open("preemptions")
    expect(v.rows().locator('[data-label="For"]')).to_have_text(["root.etl.hourly"] * 2)


def names_and_messages_stay_text(v: Visitor) -> None:
    v.open("users")
    v.page.get_by_role("link", name=HOSTILE).click()
    expect(v.row("odd-user")).to_be_visible()
    expect(v.rows()).to_have_count(1)
    v.open("applications")
    expect(v.cell("odd-queue", "State")).to_contain_text(HOSTILE)
    expect(v.page.locator("main img")).to_have_count(0)
    expect(v.cell("misfiled", "State")).to_contain_text("FAILED UnknownQueue")
    expect(v.cell("misfiled", "Open")).to_be_empty()
    v.open("applications/jobs/misfiled")
    expect(v.page.get_by_role("link", name="History")).to_have_count(0)
    v.says("Preemption took 1 executor")
    for column, text in {"Cause": "Preempted", "For": "root.etl.hourly", "Why": HOSTILE}.items():
        expect(v.cell("misfiled-exec-1", column)).to_have_text(text)


def the_explanation_is_asked_for_only_on_demand(v: Visitor) -> None:
    v.requests.clear()
    v.open(VIEWS["explanation"])
    expect(v.page.locator(".checks .blocks")).to_contain_text(re.compile("maximum", re.I))
    expect(v.page.get_by_role("table", name="Holders")).to_contain_text("churn-study")
    v.says("Number 1 of 1")
    v.button("Copy").first.click()
    expect(v.button("Copied")).to_be_visible()
    command = v.page.evaluate("navigator.clipboard.readText()")
    assert command == v.page.locator(".command code").first.text_content()
    assert command.startswith("kubectl "), command
    with v.page.expect_request_finished(lambda request: "/applications?" in request.url):
        pass
    with v.page.expect_request_finished(lambda request: "/explain?" in request.url):
        v.button("Explain again").click()
    assert sum("/explain?" in url for url in v.requests) == 2, v.requests


def the_keyboard_is_enough(v: Visitor) -> None:
    v.open("queues")
    fold = v.button("Queues in root.analytics")
    v.tab_to(fold)
    v.page.keyboard.press("Space")
    expect(fold).to_have_attribute("aria-expanded", "false")
    expect(v.row("adhoc")).to_have_count(0)
    v.page.keyboard.press("Enter")
    v.tab_to(v.page.get_by_role("link", name="root.analytics.adhoc"))
    v.page.keyboard.press("Enter")
    expect(v.page).to_have_title("root.analytics.adhoc · Bobbin")
    expect(v.page.get_by_role("main")).to_be_focused()
    v.tab_to(v.button("Explain"))
    v.page.keyboard.press("Enter")
    expect(v.button("Explain again")).to_be_focused()


def every_view_fits_in_light_dark_and_narrow(v: Visitor) -> None:
    for name, fragment in VIEWS.items():
        v.open(fragment)
        for look, scheme, width in [
            ("dark", "dark", 1280),
            ("narrow", "light", 375),
            ("busy", "light", 1280),
        ]:
            v.page.emulate_media(color_scheme=scheme)
            v.page.set_viewport_size({**WIDE, "width": width})
            ground = "rgb(16, 19, 24)" if scheme == "dark" else "rgb(246, 247, 249)"
            expect(v.page.locator("html")).to_have_css("background-color", ground)
            v.shoot(f"{look}-{name}")
            too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
            assert v.page.locator("html, .sheet").evaluate_all(too_wide) == 0, (look, name)


def it_works_below_the_api_servers_proxy(v: Visitor) -> None:
    def forward(route: Route) -> None:
        route.fulfill(response=route.fetch(url=route.request.url.replace(PROXY, "")))

    v.page.goto("about:blank")
    v.requests.clear()
    v.page.route(re.compile(PROXY), forward)
    v.open("queues", prefix=PROXY)
    v.page.get_by_role("link", name="Nodes", exact=True).click()
    expect(v.row("spare")).to_be_visible()
    assert all(url.startswith(f"{v.url}{PROXY}/") for url in v.requests), v.requests
    # Or a poll could miss the route as it goes.
    v.button("Pause").click()
    v.page.unroute_all(behavior="wait")
    v.page.goto("about:blank")


def updates_keep_typing_focus_selection_and_scroll(v: Visitor) -> None:
    v.open("applications")
    box = v.page.get_by_role("searchbox")
    box.press_sequentially("funl")
    box.press("ArrowLeft")
    v.says("Nothing matches")
    v.page.keyboard.type("ne")
    expect(v.rows()).to_have_count(1)
    kubectl("patch", "bq", "root.analytics.adhoc", "--type=merge", '-p={"spec":{"maximumCapacity":"70%"}}')
    expect(v.cell("funnel", "Pods")).to_have_text("1")
    v.page.keyboard.type("!")
    expect(box).to_have_value("funne!l")

    v.page.set_viewport_size({**WIDE, "height": 300})
    v.open("nodes")
    v.row("spare").scroll_into_view_if_needed()
    v.row("spare").get_by_text("spare").select_text()
    state = "[String(getSelection()), scrollY]"
    selected, scrolled = v.page.evaluate(state)
    assert selected == "spare"
    assert scrolled > 0
    kubectl("uncordon", "spare")
    expect(v.cell("spare", "State")).to_have_text("Ready")
    assert v.page.evaluate(state) == [selected, scrolled]
    v.page.set_viewport_size(WIDE)


def back_undoes_each_step_and_returns_to_the_same_place(v: Visitor) -> None:
    # The scheduler is still placing pods, which changes the rows' heights. So each list is held still.
    first = functools.cache(lambda url: v.page.request.get(url).json())
    v.page.goto("about:blank")
    v.page.route(
        re.compile("/api/v1/applications"), lambda route: route.fulfill(json=first(route.request.url))
    )
    v.open("applications")
    v.button("Next").click()
    v.says("51\u2013100 of")
    v.rows().last.scroll_into_view_if_needed()
    scrolled = v.page.evaluate("scrollY")
    assert scrolled > 0
    v.rows().last.get_by_role("link").first.click()
    v.says("Details")
    v.page.go_back()
    v.says("51\u2013100 of")
    assert v.page.evaluate("scrollY") == scrolled
    v.page.get_by_role("searchbox").press_sequentially("job-99")
    v.says("of 111")
    v.page.go_back()
    v.says("51\u2013100 of 10,000")
    v.page.go_back()
    v.says("1\u201350 of 10,000")
    v.page.unroute_all(behavior="wait")


def an_explanation_goes_when_its_job_starts(v: Visitor) -> None:
    v.open(VIEWS["explanation"])
    v.says("As of")
    running = '-p={"status":{"phase":"Running"}}'
    kubectl("patch", "pod", "funnel-driver", "--namespace=jobs", "--subresource=status", running)
    expect(v.page.get_by_role("heading", level=1)).to_contain_text("RUNNING")
    expect(v.page.get_by_role("main")).not_to_contain_text("As of")


def it_says_when_the_operator_has_lost_the_api_server(v: Visitor) -> None:
    v.open("queues")
    print("OPEN", flush=True)
    expect(v.page.get_by_role("alert")).to_contain_text("the operator has lost the API server")
    expect(v.row("root")).to_be_visible()
    v.errors[:] = [error for error in v.errors if "503" not in error]


def each_empty_view_says_what_to_do(v: Visitor) -> None:
    for fragment, text in {
        "queues": "The partition default has no nodes",
        "applications": "No applications yet",
        "users": "No users yet",
        "nodes": "No nodes",
        "preemptions": "No recent preemptions",
    }.items():
        v.open(fragment)
        v.says(text)
        v.shoot(f"empty-{fragment}")


def bad_links_get_an_answer(v: Visitor) -> None:
    for fragment, text in {
        "queues/root.gone": "There is no such queue",
        "applications/jobs/%E0%A4": "There is no such application",
        "applications?page=-1e99&state=odd": "Nothing matches",
        "elsewhere": "There is no such view",
    }.items():
        v.open(fragment)
        v.says(text)


def it_says_when_the_operator_is_out_of_reach(v: Visitor) -> None:
    v.open("queues")
    v.page.context.set_offline(True)
    expect(v.page.get_by_role("alert")).to_contain_text("The operator can't be reached")
    expect(v.row("root")).to_be_visible()
    v.shoot("offline")
    v.page.context.set_offline(False)
    expect(v.page.get_by_role("alert")).to_be_empty()
    v.errors[:] = [error for error in v.errors if "ERR_INTERNET_DISCONNECTED" not in error]


def the_tree_starts_closed_and_is_paged(v: Visitor) -> None:
    v.open("queues")
    expect(v.rows()).to_have_count(41)
    v.shoot("large-queues")
    v.button("Expand").click()
    v.says("1\u2013100 of 1,001")
    expect(v.rows()).to_have_count(100)
    v.button("Collapse").click()
    v.page.get_by_role("searchbox").fill("unit-39.team-23")
    expect(v.rows().get_by_role("link")).to_have_text(["root", "unit-39", "team-23"])


def applications_come_a_page_at_a_time(v: Visitor) -> None:
    v.requests.clear()
    v.open("applications?page=199")
    v.says("9,901\u20139,950 of 10,000")
    expect(v.rows()).to_have_count(50)
    v.button("Next").click()
    v.says("9,951\u201310,000 of 10,000")
    assert all("limit=50" in url for url in v.requests if "/v1/applications" in url), v.requests
    v.open("applications?page=201")
    v.says("The list ends before this page")


SCENES: dict[str, list[Callable[[Visitor], None]]] = {
    "busy": [
        the_tree_has_the_figures_and_bars_to_scale,
        links_bring_back_views_and_their_filters,
        names_and_messages_stay_text,
        the_explanation_is_asked_for_only_on_demand,
        the_keyboard_is_enough,
        every_view_fits_in_light_dark_and_narrow,
        it_works_below_the_api_servers_proxy,
        updates_keep_typing_focus_selection_and_scroll,
        an_explanation_goes_when_its_job_starts,
    ],
    "empty": [
        each_empty_view_says_what_to_do,
        bad_links_get_an_answer,
        it_says_when_the_operator_is_out_of_reach,
    ],
    "large": [
        the_tree_starts_closed_and_is_paged,
        applications_come_a_page_at_a_time,
        back_undoes_each_step_and_returns_to_the_same_place,
    ],
    "cut-off": [it_says_when_the_operator_has_lost_the_api_server],
}


@contextmanager
def visiting(url: str) -> Iterator[Visitor]:
    chromium = shutil.which("chromium") or sys.exit("put chromium on PATH; see CONTRIBUTING.md")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        # Playwright's own flags turn off Chromium's background traffic.
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        context = browser.new_context(viewport=WIDE, permissions=["clipboard-read", "clipboard-write"])
        yield Visitor(context.new_page(), url)


def main(scene: str, url: str) -> None:
    with visiting(url) as visitor:
        headers = visitor.page.request.get(url).headers
        assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert [headers["x-content-type-options"], headers["cache-control"]] == ["nosniff", "no-cache"]
        for step in SCENES[scene]:
            print(step.__name__, flush=True)
            step(visitor)
            assert visitor.errors == [], visitor.errors
            assert all(each.startswith(f"{url}/") for each in visitor.requests), visitor.requests


if __name__ == "__main__":
    main(*sys.argv[1:])
