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


@pytest.mark.parametrize("cause", ["memory leak", None])
def test_a_critical_lesson_outlasts_nearer_and_commoner_ones(embedded, cause):
    embedded.rules.apply([FAILED, DANGER])
    for number in range(32):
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


def test_lessons_follow_the_belief_to_a_cause_whose_episodes_are_not_the_nearest(embedded):
    embedded.rules.apply(FAILED)
    for _ in range(31):
        incident(embedded, "memory leak", 0.9, ["Add a replica"], RESTART)
    for _ in range(3):
        incident(embedded, "bad deploy", 0.9, ["Clear the cache"], ROLL_BACK, f"{TEXT} today")
    question = {"text": TEXT, "conditions": {"heap": 0.9}}
    assert told(embedded.diagnose(**question)) == [
        'When it was memory leak: "Add a replica" failed.'
    ]
    after = embedded.diagnose(**question, ruled_out=["memory leak"])
    assert told(after) == ['When it was bad deploy: "Clear the cache" failed.']


def test_merges_overturn_the_lessons_that_rested_on_two_names(embedded):
    incident(embedded, "heap leak", 0.9, [])
    episode = embedded.start(TEXT)
    episode.attempt("Bounce the service", worked=False)
    episode.propose("heap leak")
    episode.resolve("memory leak", action=RESTART)
    assert len(embedded.diagnose(TEXT).lessons) == 2
    embedded.causes.merge("default", ["heap leak"], "memory leak")
    embedded.actions.merge("default", ["Bounce the service"], RESTART)
    assert embedded.diagnose(TEXT).lessons == ()
