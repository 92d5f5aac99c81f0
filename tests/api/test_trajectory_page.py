"""`show --html`, in a real browser."""

import runpy
from pathlib import Path

import pytest
from support import investigate

from casegraph.api.trajectory_page import to_html

offline_page = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "screenshots.py"))[
    "offline_page"
]
MARKUP = """"'></title></svg><img src=x><script>document.title=1</script>&amp;"""
MISPLACED = """() => {
  const frame = document.querySelector('svg').getBoundingClientRect()
  const nodes = [...document.querySelectorAll('.node')]
  const boxes = nodes.map(node => node.getBoundingClientRect())
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom
  const within = (a, b) =>
    a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top && a.bottom <= b.bottom
  return nodes.filter((node, at) => !within(boxes[at], frame)
    || [...node.children].some(text => !within(text.getBoundingClientRect(), boxes[at]))
    || boxes.slice(at + 1).some(other => meet(boxes[at], other))).map(node => node.textContent)
}"""


@pytest.fixture
def page(chromium):
    with offline_page(chromium) as page:
        yield page


def test_the_page_has_the_graph_and_the_timeline_and_loads_nothing(new_place, page):
    place, requests = new_place(), []
    investigate(place.open())
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(place.run("show", "inc-1", "--html").stdout)

    steps = ["Pump P-7 pressure low", "Switch to the backup line", "Recalibrate PT-7"]
    assert page.locator("svg .decision span").all_inner_texts() == steps
    assert page.locator("svg .outcome.failed span").all_inner_texts() == [
        "voltage_stability = 80 %"
    ]
    assert page.locator("svg .lesson b").all_inner_texts() == ["data_gap", "misdiagnosis"]
    assert page.locator("li p").all_inner_texts() == [*steps, "cavitation", "sensor drift"]
    assert "sensor_health = 0.82" in page.inner_text("#step-1")
    page.click("svg .cause")
    assert "recalibrate PT-7" in page.inner_text("li:target")
    light = page.evaluate("getComputedStyle(document.body).color")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).color") != light
    assert requests == []
    assert "Choose one" in place.run("show", "inc-1", "--html", "--json", code=1).stderr


def test_stored_idup_stays_text(embedded, page):
    m = MARKUP
    episode = embedded.start(m + "\x1b", id=m, scene=m, owner=m, agent=m, conditions={m: [m]})
    evidence = [{"source_type": m, "source_id": m, "summary": m, "relevance": 0.1}]
    episode.decide(m, decision_type=m, expected=m, evidence=evidence, agent=m).observe(
        m, m, unit=m, success=False
    )
    episode.propose(m + "?", detail=m, by=m)
    episode.resolve(m, action=m, detail=m, by=m)
    html = to_html(episode.get())
    page.set_content(html)
    assert "\x1b" not in html
    assert page.locator("img, script").count() == 0
    assert page.title() == f"{m} · casegraph"
    assert page.inner_text("svg .cause span") == m
    assert page.inner_text("#step-1 p") == m


def test_nothing_overlaps_or_spills_at_any_size(embedded, page):
    texts = ["x", "冷却泵出口压力偏低，切换到备用管线。" * 30, "W" * 3000, "check the valve\n" * 40]
    lone, long = (
        embedded.start("leak").get(),
        embedded.start(texts[1], conditions={f"c{n}": n for n in range(50)}),
    )
    for n in range(12):
        evidence = [{"source_type": "log", "source_id": texts[k % 4]} for k in range(n)]
        decision = long.decide(texts[n % 4], expected=1, evidence=evidence)
        for k in range(n % 9):
            decision.observe(f"m{k}", k, success=False)
    long.propose("气蚀")
    opening, *later = long.get().decisions
    for episode in (lone, long.get().model_copy(update={"decisions": (opening, *later * 17)})):
        page.set_content(to_html(episode))
        assert (
            page.locator("svg .decision").count()
            == page.locator("li.decision").count()
            == len(episode.decisions)
        )
        assert page.evaluate(MISPLACED) == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
