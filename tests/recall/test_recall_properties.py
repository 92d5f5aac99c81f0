import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import random_cases
from naive_recall import naive_scores, statistics_of
from support import FakeClock, ids

from casegraph.index import grams, kernel_loading, search, segment
from casegraph.recall.questions import Question


def search_as_large_from(episodes, monkeypatch):
    kernel_loading.load()
    monkeypatch.setattr(search, "LARGE_SCENE", episodes)


@pytest.mark.parametrize(
    ("store", "seed", "large"),
    [("sqlite", 0, False), ("neo4j", 1, False), *(("sqlite", n, True) for n in range(3))],
)
def test_recall_equals_a_naive_scorer_as_the_memory_changes(
    new_place, monkeypatch, store, seed, large
):
    place = new_place(store)
    if large:
        search_as_large_from(0, monkeypatch)
    draw, clock = random.Random(seed), FakeClock()
    memory, known = place.open(clock=clock), []
    for size in (1300 if large and seed else 60, 9, 1, 3):
        batch = [
            random_cases.case(draw, f"{draw.randrange(1000)}-{len(known) + n}") for n in range(size)
        ]
        memory.import_cases(batch)
        known += [case["id"] for case in batch]
        for id in draw.sample(known, 8):
            random_cases.step(draw, memory, id)
        episodes = memory.episodes(limit=10_000).episodes
        statistics = statistics_of(memory)
        fresh = place.open(clock=clock)
        shutil.rmtree(memory.settings.cache)
        for _ in range(5 if large and seed else 15):
            question, k = random_cases.question(draw), draw.choice([1, 3, 10, 500])
            expected = naive_scores(episodes, statistics, clock(), **question)
            found = memory.recall(**question, k=k)
            scores = [each.score for each in found]
            assert scores == pytest.approx(
                sorted(expected.values(), reverse=True)[:k], rel=1e-5, abs=1e-7
            )
            assert scores == pytest.approx([expected[id] for id in ids(found)], rel=1e-5, abs=1e-7)
            assert found == sorted(found, key=lambda each: (-each.score, each.id))
            assert found == memory.recall(**question, k=500)[:k]
            # A process that built its index in one go agrees to the last bit.
            assert found == fresh.recall(**question, k=k)


def test_the_compiled_search_agrees_with_the_plain_one_across_tiers_and_threads(
    embedded, monkeypatch
):
    from casegraph.index.kernels import search as compiled_search

    monkeypatch.setattr(segment, "_SKETCHED_FROM", 0)
    monkeypatch.setattr(compiled_search, "_ROWS_FOR_A_THREAD", 1)
    monkeypatch.setattr(compiled_search, "_FILTERED_ROWS_FOR_A_THREAD", 1)
    draw = random.Random(5)
    cases = [random_cases.case(draw, f"c{n}") for n in range(2400)]
    cases += [cases[0] | {"id": f"c{n}-twin"} for n in range(0, 2400, 40)]
    draw.shuffle(cases)
    embedded.import_cases([case | {"time": "2020-01-05"} for case in cases[:1500]], cold=True)
    embedded.import_cases(cases[1500:])
    for case in draw.sample(cases, 60):
        random_cases.step(draw, embedded, case["id"])
    twin = {"text": cases[0].get("text", ""), "half_life": None}
    for question in [
        *(random_cases.question(draw) | {"half_life": None} for _ in range(150)),
        twin,
        {},
    ]:
        asked = embedded.parts.recaller.ask(
            Question.model_validate({n: v for n, v in question.items() if v is not None})
        )
        for number, scene in enumerate(asked.view.scenes):
            answers, k = [], draw.choice([1, 3, 20])
            for large in (10**9, 0):
                search_as_large_from(large, monkeypatch)
                found = embedded.parts.recaller.searches(asked)[number]
                kinds = (None, "teaching", "confirmed lessons", "unconfirmed lessons")
                kinds += ("not teaching",)
                by_cause = found.top_by_cause(list(scene.causes)[:3] * 2, k)
                together = found.top_teachers(7, list(scene.causes)[:3], k)
                assert together == (found.top(7, "teaching"), by_cause)
                answers.append([*(found.top(k, among) for among in kinds), *by_cause.values()])
            for plain, compiled in zip(*answers, strict=True):
                assert [hit.score for hit in compiled] == pytest.approx(
                    [hit.score for hit in plain], abs=1e-7
                )
                if len({round(hit.score, 6) for hit in plain}) == len({hit.score for hit in plain}):
                    assert ids(compiled) == ids(plain)


def test_a_condition_of_negligible_weight_still_decides_between_equals(embedded, monkeypatch):
    draw = random.Random(0)
    embedded.import_cases(
        {"id": f"{n:04}", "conditions": {"heavy": 1, "light": draw.random()}} for n in range(1100)
    )
    asked = embedded.parts.recaller.ask(Question(conditions={"heavy": 1, "light": 0.5}))
    (scene,), (weighed,) = asked.view.scenes, embedded.parts.recaller.searches(asked)
    heavy, light = weighed.query.conditions
    conditions = heavy._replace(weight=0.995), light._replace(weight=0.005)
    query = replace(weighed.query, conditions=conditions)
    plain = scene.search(query, asked.wanted).top(5)
    search_as_large_from(0, monkeypatch)
    assert ids(scene.search(query, asked.wanted).top(5)) == ids(plain)


def test_a_process_about_to_exit_loads_the_kernels_only_if_they_repay_it(monkeypatch):
    counted = []
    monkeypatch.setattr(kernel_loading, "_loading", kernel_loading._Loading())
    monkeypatch.setattr(kernel_loading._loading, "count_search", counted.append)
    with kernel_loading.exiting_after(searches=50):
        kernel_loading.scanner_for(10_000, background="small")
        kernel_loading.scanner_for(100_000, background="large")
    kernel_loading.scanner_for(10_000, background="staying")
    assert counted == ["large", "staying"]


def test_ascii_is_cut_into_the_same_tokens_as_any_other_text():
    draw = random.Random(0)
    characters = [*map(chr, range(128)), *"0123456789..." * 10]
    for _ in range(500):
        text = "".join(draw.choices(characters, k=30))
        assert [*grams.tokens(text), "é"] == grams.tokens(f"{text} é")


def test_long_texts_are_kept_only_within_their_room_and_their_block(monkeypatch):
    texts = [f"pump {number} stalls at 1.5 bar. " * 500 for number in range(12)]
    monkeypatch.setattr(grams, "_MOST_KEPT_CHARACTERS", len(texts[0]))
    expected = [grams.weighted_grams(text) for text in texts]
    with grams.reading_long_texts_once():
        first, *others = [grams.weighted_grams(text) for text in texts]
        assert [first, *others] == expected
        assert grams.weighted_grams(texts[0]) is first
        assert grams.weighted_grams(texts[1]) is not others[0]
    assert grams.weighted_grams(texts[0]) is not first
    assert set(grams.text_grams(texts[0])) == grams.text_grams("pump 0 stalls at 1.5 bar.")


def test_the_first_search_of_a_huge_scene_waits_for_the_kernels(monkeypatch):
    monkeypatch.setattr(kernel_loading, "_loading", kernel_loading._Loading())
    assert kernel_loading.scanner_for(100_000, background=None) is None
    assert kernel_loading.scanner_for(1_000_000, background=None) is not None


@pytest.mark.parametrize("width", [1, 7, 128, 129, 384, 515, 768, 1000])
def test_the_compiled_search_finds_the_nearest_vectors_of_any_width(new_place, monkeypatch, width):
    draw = np.random.default_rng(width)
    vectors = draw.normal(size=(405, width)) * draw.choice([1, 1, 1, 5], (405, width))

    class Embedder:
        fingerprint = "random"

        def __call__(self, texts):
            return [vectors[int(text.split()[1])] for text in texts]

    memory = new_place().open(embedder=Embedder())
    memory.import_cases([{"id": f"{n:03}", "text": f"ticket {n}"} for n in range(400)])
    answers = []
    for large in (10**9, 0):
        search_as_large_from(large, monkeypatch)
        answers.append(
            [each.score for n in range(400, 405) for each in memory.recall(f"ticket {n}", k=3)]
        )
    assert len(answers[0]) == 15
    assert answers[1] == pytest.approx(answers[0], abs=1e-6)


def test_many_texts_get_the_same_grams_as_few(monkeypatch):
    draw = random.Random(2)
    pieces = [
        "pump",
        "V2.10",
        "冷却泵",
        " ",
        "\n",
        "\u3000",
        "\u00a8",
        "e\u0301",
        "(",
        "Ｐ",
        "1.",
        "_",
        "\x1c",
    ]
    texts = ["".join(draw.choices(pieces, k=draw.randrange(9))) for _ in range(200)]
    few = grams.gram_postings(texts)
    monkeypatch.setattr(grams, "_MANY_TEXTS", 0)
    assert [each.tolist() for each in grams.gram_postings(texts).arrays] == [
        each.tolist() for each in few.arrays
    ]
    assert len(grams.gram_postings(["", ""]).rows) == 0
    for row, text in enumerate(texts):
        expected = {gram for token in grams.tokens(text) for gram in grams.grams_of(token)}
        assert {key for key in few.keys.tolist() if row in few.holding(key)} == expected
