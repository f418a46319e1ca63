"""The dashboard and the pages of `--html` in Chromium. Screenshots go to build/screenshots."""

import contextlib
import json
import re
import shutil

import pytest
from dashboard import AWKWARD_NAME, Dashboard, miscabled_plan, start_traffic
from harness import BUILD, REPOSITORY, Process, wait_until

pytestmark = pytest.mark.outside
webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")

# The browser logs the refusals that the tests ask for, and advice about their reading pixels.
HARMLESS = ("network", "rendering")
RED, ORANGE = (216, 30, 44), (217, 106, 0)
# The pixels of the map that have a colour, from the top.
FIND_COLOUR = """
const canvas = document.querySelector("canvas");
const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
const found = [];
for (let i = 0; i < data.length; i += 4) {
  if (data[i + 3] === 255 && arguments[0].every((value, j) => data[i + j] === value)) {
    found.push([(i / 4) % canvas.width, Math.floor(i / 4 / canvas.width)]);
  }
}
return found;
"""


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def text(self, selector="body"):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return self.driver.execute_script(script, selector)

    def wait_for(self, pattern, selector="body"):
        try:
            return wait_until(lambda: re.search(pattern, self.text(selector)), repr(pattern), 30)
        except AssertionError as failure:
            raise AssertionError(f"{failure} in:\n{self.text(selector)[:2000]}") from None

    def press(self, title):
        """Finds and clicks in one step, since a live panel may be made anew between two."""
        script = """[...document.querySelectorAll("a, button")]
                    .find((element) => element.textContent === arguments[0]).click()"""
        self.driver.execute_script(script, title)

    def type(self, selector, keys):
        field = self.driver.find_element("css selector", selector)
        field.clear()
        field.send_keys(keys)

    def pixels(self, colour):
        return self.driver.execute_script(FIND_COLOUR, colour)

    def click_map(self, x, y):
        script = "return document.querySelector('canvas').getBoundingClientRect().toJSON()"
        box = self.driver.execute_script(script)
        actions = webdriver.ActionChains(self.driver)
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + x, box["y"] + y).click()
        actions.perform()

    def shoot(self, name):
        (BUILD / "screenshots").mkdir(exist_ok=True)
        self.driver.save_screenshot(str(BUILD / "screenshots" / f"{name}.png"))


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    for option in (
        "--headless=new",
        "--no-sandbox",  # It has none as root.
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1440,1100",
    ):
        options.add_argument(option)
    program = shutil.which("chromedriver") or pytest.skip("chromium-driver is not installed")
    with webdriver.Chrome(service=webdriver.chrome.service.Service(program), options=options) as it:
        yield it


@pytest.fixture
def browser(driver):
    """An exception in the page, or a breach of its security policy, fails the test."""
    yield Browser(driver)
    driver.get("about:blank")
    assert [line for line in driver.get_log("browser") if line["source"] not in HARMLESS] == []


@pytest.fixture
def serve(start_fabric):
    with contextlib.ExitStack() as stack:
        yield lambda *w: stack.enter_context(contextlib.closing(Dashboard(start_fabric(*w))))


@pytest.fixture
def show(sandbox, browser):
    """Runs a command with --html, and opens the page."""

    def run(*command, **options):
        page = sandbox.folder("page") / "result.html"
        sandbox.run("verbena", *command, "--html", page, check=False, **options)
        browser.open(page.as_uri())

    return run


def test_the_findings_of_a_miscabled_plan(sandbox, browser, show):
    folder = sandbox.folder("plan")
    show("check", miscabled_plan(sandbox, folder).name, cwd=folder)
    slow, swapped = browser.text("aside").split("Cables on the wrong rail")
    assert "Replace leaf11" in slow and re.search(r"Costs \d\d(\.\d)?% of an all-reduce", slow)
    assert "node5/mlx5_0 goes to leaf2/5" in swapped
    wait_until(lambda: browser.pixels(RED), "the map")
    browser.shoot("check")

    # The lowest marked pixel is in the square of an adapter.
    x, y = browser.pixels(ORANGE)[-1]
    browser.click_map(x - 3, y - 2)
    browser.wait_for(r"(?s)On\s+node5.*Peer\s+leaf1/5.*wrong rail", "aside")
    assert "leaf11" not in browser.text("aside")
    browser.driver.back()
    browser.wait_for("Replace leaf11", "aside")
    browser.press("North-south")
    assert not browser.pixels(RED)
    browser.press("Show")
    assert browser.pixels(RED)


def test_traffic_moves_when_a_link_is_taken_down(serve, browser):
    dashboard = serve("fat-tree:4", "--time-scale", 1000)
    start_traffic(dashboard.fabric, "node16", "node1")
    browser.open(dashboard.url)
    assert dashboard.token not in browser.driver.current_url
    browser.type("[name=from]", "node1")
    browser.type("[name=to]", "node16\n")
    busy_uplink = r"(leaf1/[34])\s+spine\S+\s+400 Gb/s\s+[1-9][\s\S]*Delivered: 6 hops"
    uplink = browser.wait_for(busy_uplink, "aside section")[1]
    browser.shoot("path")

    browser.press(uplink)
    browser.wait_for(r"sent_bytes\s+[1-9]", "aside")
    browser.wait_for(r"Mb/s", "aside")
    browser.shoot("port")
    assert not browser.pixels(RED)
    browser.press("Take link down")
    browser.wait_for(r"Faulty links\s+1")
    assert browser.pixels(RED)
    browser.press("← Overview")
    browser.wait_for(f"(?!{uplink}){busy_uplink}", "aside section")

    browser.type("[type=search]", "NODE1\n")
    browser.wait_for(r"(?s)ibv_rc_pingpong.*RC RTS\s+mlx5_0\s+node16/mlx5_0.*64 KiB", "aside")
    browser.shoot("host")


def test_without_the_token_it_only_shows(serve, browser):
    dashboard = serve("pair")
    browser.open(f"http://{dashboard.address}/#at=leaf1/1")
    browser.press("Take link down")
    browser.wait_for("a change needs the token")
    assert dashboard.fabric.status()["faulty_links"] == []
    browser.shoot("pair")


def test_it_follows_a_fabric_that_is_started_anew(serve, browser, sandbox):
    dashboard = serve("pair")
    browser.open(dashboard.url)
    dashboard.fabric.close()
    browser.wait_for("No longer live")
    sandbox.run("verbena", "up", "star:3", "--name", dashboard.fabric.name)
    browser.wait_for(r"Hosts\s+3")


def test_one_faulty_link_shows_among_4096_adapters(serve, browser):
    dashboard = serve("dgx-h100:512")
    browser.open(dashboard.url)
    browser.wait_for(r"Adapters\s+4,096")
    dashboard.change("/api/link/down?port=node300/mlx5_4")
    x, y = wait_until(lambda: browser.pixels(RED), "the fault")[-1]
    assert browser.driver.execute_script("return document.querySelector('canvas').height") < 700
    browser.shoot("large")
    browser.click_map(x - 4, y - 4)
    browser.wait_for(r"(?s)node300/mlx5_4\s+On.*Link\s+down", "aside")


def test_a_simulation(browser, show):
    sweep = ("--workload", "incast", "--size", "256KiB..4MiB", "--link-layer", "ethernet")
    show("sim", "fat-tree:4", *sweep)
    for title in ("Bandwidth against size", "Completion times", "Queues over", "Pauses over"):
        assert title in browser.text()
    assert re.search(r"Hottest links\s+From.*\s+leaf1/1\s+node1/mlx5_0", browser.text())
    assert "NaN" not in browser.driver.execute_script(
        "return document.querySelector('main').outerHTML"
    )
    browser.shoot("sim")
    browser.press("leaf1/1")
    browser.wait_for("(?s)Deepest queue.*Queues over time", "aside")


def test_a_plan_and_a_comparison(browser, show):
    show("plan", "--system", "dgx-h100", "--nodes", 127)
    assert re.search(r"Leaf switches\s+32\s+Spine switches\s+16", browser.text())
    browser.shoot("plan")
    show("compare", "dgx-h100:2", "dgx-b300:2")
    assert re.search(r"(?s)all-reduce of 1 GiB.*\d\.\d\d×", browser.text())
    assert "quantum-x800" not in browser.text("aside")
    browser.press("B: dgx-b300:2")
    assert "quantum-x800" in browser.text("aside")


def test_the_name_of_a_file_stays_text(sandbox, browser, show):
    folder = sandbox.folder("names")
    sandbox.run("verbena", "export", "pair", "-o", AWKWARD_NAME, cwd=folder)
    show("check", AWKWARD_NAME, cwd=folder)
    assert browser.text("h1").split() == f"Check of {AWKWARD_NAME}".split()
    assert browser.driver.find_elements("css selector", "img") == []


def test_the_live_page_opens_results(serve, sandbox, browser):
    folder = sandbox.folder("results")
    command = ("sim", "star:4", "--workload", "permutation", "--size", "1MiB", "--json")
    result = sandbox.run("verbena", *command, "--html", folder / "run.html").stdout
    (folder / "run.json").write_text("\ufeff" + result, newline="\r\n")
    (folder / "later.json").write_text(json.dumps({**json.loads(result), "version": 2}))
    (folder / "other.json").write_text("[1, 2]")
    browser.open(serve("pair").url)
    for name, words in (
        ("other.json", "Cannot open other.json: it is not the --json or --html"),
        ("later.json", "it has version 2"),
        ("run.json", "(?s)Simulation of permutation.*Completion times"),
        ("run.html", "Hottest links"),
    ):
        browser.driver.find_element("css selector", "[type=file]").send_keys(str(folder / name))
        browser.wait_for(words)


def test_the_scripts_agree_with_their_types():
    Process(["tsc", "-p", REPOSITORY / "src/ui"]).wait()
