"""`evaluate`, on synthetic histories."""

import json
from collections import Counter

import pytest
from support import word_vectors, write_lines

from casegraph.errors import InvalidInputError
from casegraph.evaluation import evaluate, metrics, to_html
from casegraph.evaluation.metrics import JudgedAnswer
from casegraph.settings import load_settings

FAULTS = [
    ("drift", "reading stays flat"),
    ("cavitation", "pump rattles loudly"),
    ("drift", "reading stays flat"),
]


def history(count=30, **more):
    return [
        {"id": f"c{at}", "scene": "cooling", "text": f"{text} {at}", "cause": cause, **more}
        for at, (cause, text) in enumerate((FAULTS * count)[:count])
    ]


def run(*sources, **options):
    return evaluate(*sources, **{"embedder": "none", **options})


def test_scores_of_known_answers():
    sure = [JudgedAnswer("a", ["a"], 0.9)] * 8 + [
        JudgedAnswer("b", ["a", "c", "b"], 0.9, commonest=["b"])
    ] * 2
    unsure = [JudgedAnswer("a", ["a"], 0.4)] * 2 + [
        JudgedAnswer("z", ["a"], 0.4, abstained=True, seen=False)
    ] * 8
    scores = metrics.scores(sure + unsure, past=7)
    assert (scores.top1, scores.top3, scores.commonest_cause.top1, scores.text_only) == (
        0.5,
        0.6,
        0.1,
        None,
    )
    assert scores.calibration_error == pytest.approx((0.1 + 0.2) / 2)
    assert (
        scores.abstained,
        scores.unseen,
        scores.unseen_abstained,
        scores.top1_when_answered,
    ) == (8, 8, 8, 10 / 12)
    assert dict(scores.coverage[4]) == pytest.approx(
        {"coverage": 0.5, "threshold": 0.9, "accuracy": 0.8}
    )


def test_the_latest_cases_are_asked_and_each_text_is_embedded_once(tmp_path):
    cases = [case | {"time": f"2026-01-{at + 1:02}"} for at, case in enumerate(history())]
    cases[-1] |= {"cause": "flood", "text": "water on the floor"}
    embedded = Counter()
    result = run(
        cases[::-1],
        embedder=lambda texts: embedded.update(texts) or word_vectors(texts),
        learning_curve=True,
    )
    (scene,) = result.scenes
    assert (scene.split, scene.past, scene.asked, scene.unseen_causes) == (
        "time",
        21,
        9,
        ("flood",),
    )
    assert (result.top1, result.text_only.top1, result.commonest_cause.top1) == (
        8 / 9,
        8 / 9,
        5 / 9,
    )
    assert [point.past for point in scene.learning_curve] == [5, 10, 21]
    assert set(embedded.values()) == {1}
    assert not (tmp_path / "home").exists()


def test_scenes_are_scored_apart_and_oddities_are_noted():
    past = [*history(9), {"text": "still open", "scene": "cooling"}]
    result = run(past, [*history(3), {"scene": "boiler", "text": "no flame", "cause": "igniter"}])
    assert [(each.scene, each.top1) for each in result.scenes] == [("boiler", 0), ("cooling", 1)]
    assert result.top1 == 0.75
    assert all(
        part in " ".join(result.notes)
        for part in ("Left out 1", "no past cases", "holds 3 of its asked")
    )


def test_an_export_is_asked_with_what_was_known_before_the_cause(embedded):
    for at, case in enumerate(history()):
        episode = embedded.start("alarm", scene="cooling", time=f"2026-01-{at + 1:02}")
        episode.decide("listen", conditions={"noise": case["text"].split()[0]})
        episode.resolve(case["cause"])
        episode.decide("file it", conditions={"code": case["cause"]})
    result = run(list(embedded.export()))
    assert (result.top1, [leak.condition for leak in result.scenes[0].leaks]) == (1, ["noise"])


def test_stored_aliases_and_ignored_conditions_apply(embedded):
    past, new = (
        history(9, conditions={"code": 1}),
        [{"scene": "cooling", "text": "reading flat", "cause": "Drifted"}],
    )
    embedded.import_cases(past + new)
    embedded.causes.merge("cooling", ["Drifted"], into="drift")
    embedded.ignore_conditions("cooling", ["code"])
    before = list(embedded.export())
    result = run(past, new, settings=load_settings(embedded.settings))
    assert (result.top1, result.scenes[0].ignored) == (1, ("code",))
    assert list(embedded.export()) == before


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([history(1)], {}, "two cases"),
        ([[{"text": "open"}]], {}, "confirmed cause"),
        ([history()], {"scene": "boiler"}, "in scene 'boiler'"),
        ([history(conditions={"code": 1})], {"ignore": ["cod"]}, "Did you mean 'code'"),
        ([history()], {"test_share": 1}, "between 0 and 1"),
        ([[*history(), {"cause": "drift"}]], {}, "row 31"),
    ],
)
def test_mistakes_are_named(sources, options, message):
    with pytest.raises(InvalidInputError, match=message):
        run(*sources, **options)


def test_the_page_escapes_names_and_loads_nothing():
    page = to_html(
        run(
            [
                case | {"cause": f'"><img {case["cause"]}', "scene": "<script>"}
                for case in history(9)
            ]
        )
    )
    assert "&#34;&gt;&lt;img drift" in page
    assert not any(part in page for part in ("<img", "<script", "http:", "https:", "src="))


def test_the_command_names_leaks_writes_the_page_and_gates(new_place, tmp_path):
    place = new_place()
    cases = [
        case | {"text": "alarm", "conditions": {"end code": case["cause"][:2]}}
        for case in history(60)
    ]
    file = write_lines(tmp_path / "cases.jsonl", cases)
    printed = place.run("evaluate", file, "--min-top1", "90", "--html", "page.html").stdout
    assert "last 18 in file order" in printed
    assert "casegraph ignore 'end code' --scene cooling" in printed
    assert "Learning curve" in (tmp_path / "page.html").read_text(encoding="utf-8")
    failed = place.run("evaluate", file, "--ignore", "end*", "--min-top1", "0.9", "--json", code=1)
    assert json.loads(failed.stdout)["top1"] == pytest.approx(2 / 3)
    assert "below the 90.00%" in failed.stderr
    assert not place.settings["home"].exists()
