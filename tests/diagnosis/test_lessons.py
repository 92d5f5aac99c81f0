"""Lessons follow the likely causes, and a critical one is never cut for a routine one."""

import pytest

TEXT = "Checkout is slow"
RESTART = "Restart the pods"
ROLL_BACK = "Roll back the release"
FAILED = {"id": "failed", "when": "success == false", "suggestion": '"{decision}" failed.'}
DANGER = {
    "id": "danger",
    "when": "decision == 'Drop the table'",
    "suggestion": "Dropping the table lost orders.",
    "severity": "critical",
}


def incident(memory, cause, heap, wrong, fix=None, text=TEXT):
    episode = memory.start(text, conditions={"heap": heap})
    episode.check("pods", 3)
    for action in wrong:
        episode.attempt(action, worked=False)
    if cause:
        episode.resolve(cause, action=fix)
    return episode


def shop(memory):
    memory.rules.apply(FAILED)
    for number in range(8):
        incident(memory, "bad deploy", 0.3 + number / 100, [RESTART], ROLL_BACK)
        incident(memory, "memory leak", 0.9 + number / 100, [ROLL_BACK], RESTART)
    return memory


def told(diagnosis):
    return [each.in_words for each in diagnosis.lessons if each.rule_id in ("failed", "danger")]


def test_only_the_likely_causes_teach_and_each_lesson_names_its_own(memory):
    shop(memory)
    leak = memory.diagnose(TEXT, conditions={"heap": 0.95})
    assert told(leak) == [f'When it was memory leak: "{ROLL_BACK}" failed.']
    cited = {memory.get(id).cause for lesson in leak.lessons for id in lesson.episodes}
    assert cited == {"memory leak"}


def test_a_rival_cause_teaches_too_but_not_against_the_likelier_ones_fix(embedded):
    shop(embedded)
    for _ in range(4):
        incident(embedded, "memory leak", 0.9, [], RESTART)
    incident(embedded, "bad deploy", 0.3, ["Add a replica"], ROLL_BACK)
    assert told(embedded.diagnose(TEXT)) == [
        f'When it was memory leak: "{ROLL_BACK}" failed.',
        'When it was bad deploy: "Add a replica" failed.',
    ]


def test_an_open_episode_cannot_speak_against_the_likely_fix(embedded):
    incident(shop(embedded), None, 0.95, [RESTART, "Add a replica"])
    lessons = embedded.diagnose(TEXT, conditions={"heap": 0.95}).lessons
    assert [(each.suggestion, each.cause) for each in lessons if not each.confirmed] == [
        ('"Add a replica" failed.', None)
    ]


def test_a_cause_that_was_mistaken_for_the_likely_one_is_told_while_it_is_possible(embedded):
    for _ in range(12):
        incident(embedded, "memory leak", 0.9, [])
    mistaken = incident(embedded, None, 0.9, [])
    mistaken.propose("memory leak")
    mistaken.resolve("bad deploy")
    (lesson,) = embedded.diagnose(TEXT).lessons
    assert (lesson.rule_id, lesson.cause) == ("misdiagnosis", "bad deploy")


@pytest.mark.parametrize("cause", ["memory leak"])
def test_a_critical_lesson_outlasts_nearer_and_commoner_ones(embedded, cause):
    embedded.rules.apply([FAILED, DANGER])
    for number in range(24):
        incident(embedded, "memory leak", 0.9, [f"Try plan {'abcdefghijkl'[number % 12]}"])
    incident(embedded, cause, 0.9, ["Drop the table"], text=f"{TEXT} today")
    episode = embedded.start(TEXT, conditions={"heap": 0.9})
    lessons = episode.diagnose().lessons
    assert sum(each.confirmed for each in lessons) == 10
    assert lessons[0 if cause else -1].rule_id == "danger"
    for budget in range(100, 900, 40):
        items = embedded.context(episode, budget).items
        shown = [item.text for item in items if item.kind == "lesson"]
        assert not shown or any("lost orders" in text for text in shown)
    assert shown
