from pathlib import Path

import pytest

from casegraph.errors import NotFoundError

WORDINGS = ["drift of sensor", "sensor drift", "sensor drift", "sensor drifted", "cavitation"]


def known(memory):
    return {each.name: (each.episodes, each.aliases) for each in memory.causes.list("default")}


def test_a_merge_renames_every_episode_and_its_aliases_last(place, memory, new_place):
    memory.import_cases(
        [{"id": str(n), "text": "pump low", "cause": cause} for n, cause in enumerate(WORDINGS)]
    )
    memory.import_cases(
        [{"id": "elsewhere", "scene": "other", "text": "x", "cause": "drift of sensor"}]
    )
    (merge,) = memory.causes.suggest("default")
    assert memory.causes.merge("default", merge.wordings, merge.into) == 2

    other = place.open()
    other.start("pump low").resolve("sensor drifted")
    other.import_cases([{"text": "pump", "cause": "drift of sensor"}])
    assert known(memory) == {
        "sensor drift": (6, ("drift of sensor", "sensor drifted")),
        "cavitation": (1, ()),
    }
    assert [each.cause for each in other.diagnose("pump low", scene="default").causes] == [
        "sensor drift",
        "cavitation",
    ]
    assert (memory.get("0").confirmations[0].cause, memory.get("elsewhere").cause) == (
        "drift of sensor",
        "drift of sensor",
    )

    memory.causes.merge("default", "sensor drift", "drift of sensor")
    assert known(memory)["drift of sensor"] == (6, ("sensor drift", "sensor drifted"))
    copy = new_place().open()
    copy.import_cases(memory.export())
    assert known(copy) == known(memory)
    with pytest.raises(NotFoundError, match="Did you mean 'cavitation'"):
        memory.causes.merge("default", ["cavitaton"], "x")


def test_an_ignored_condition_neither_teaches_nor_scores(new_place):
    place = new_place()
    rows = [
        f"{text},{cause},{cause.upper()}-CODE"
        for text, cause in [("disk full", "logs"), ("fan stuck", "dust")] * 30
    ]
    Path("t.csv").write_text("\n".join(["text,cause,code", *rows]))
    assert (
        "casegraph ignore --scene default code"
        in place.run("import", "t.csv", "--conditions", "code", "--dry-run").stdout
    )
    place.run("import", "t.csv", "--conditions", "code")
    memory = place.open(embedder="none")
    assert [check.condition for check in memory.diagnose().next_checks] == ["code"]

    assert place.run("ignore", "code").stdout == "Ignored: code.\n"
    assert memory.diagnose("disk full", conditions={"code": "DUST-CODE"}) == memory.diagnose(
        "disk full"
    )
    assert memory.diagnose().next_checks == ()
    assert memory.recall("disk full", where={"code": "DUST-CODE"})[0].cause == "dust"
    assert memory.ignore_conditions(None, ["code"], undo=True) == ()
