import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import ids

from casegraph.api import compact
from casegraph.case_files import ReadOptions
from casegraph.errors import BadRowsError, InvalidInputError
from casegraph.graph_model.trust import confirmed_part

SAMPLES = Path(__file__).parents[1] / "samples" / "postmortems"
QUESTION = "Card payments failed with 502 errors"
LESSONS = ["Alert on the pool's use.", "Soak each release for an hour."]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "reports").mkdir()
    shutil.copy(SAMPLES / "headings.md", tmp_path / "reports" / "leak.md")
    return tmp_path / "reports"


def only_episode(memory):
    (episode,) = memory.episodes().episodes
    return episode


def timeline_of(episode):
    return [
        (step.time, step.text) for step in episode.decisions if step.decision_type == "timeline"
    ]


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("name", ["headings.md", "bold.md", "labels.txt", "page.html"])
def test_every_form_of_one_postmortem_gives_the_same_open_episode(embedded, name):
    embedded.import_cases(SAMPLES / name)
    episode = only_episode(embedded)
    assert (episode.id, episode.cause) == (Path(name).stem, None)
    assert episode.conditions == {"service": "checkout"}
    assert episode.text == f"Checkout errors.\nCheckout was unavailable. {QUESTION} for 40 minutes."
    assert timeline_of(episode) == [
        (datetime(2024, 5, 3, 21, 50, tzinfo=UTC), "The error alert fires"),
        (datetime(2024, 5, 3, 22, 30, tzinfo=UTC), "Errors stop"),
    ]
    assert episode.time == datetime(2024, 5, 3, 21, 50, tzinfo=UTC)
    assert [each.cause for each in episode.proposals] == ["a connection leak in release 412"]
    assert episode.detail.endswith("Each retry opened a socket.")
    assert episode.action == "We rolled back release 412."
    assert [each.suggestion for each in episode.all_reflections] == LESSONS


def test_chinese_headings_are_read(embedded):
    embedded.import_cases(SAMPLES / "chinese.md")
    episode = only_episode(embedded)
    assert "缓存" not in episode.text
    assert "订单接口大量超时" in episode.text
    assert "华东用户无法下单" in episode.text
    assert timeline_of(episode)[1] == (datetime(2024, 5, 3, 6, 30, tzinfo=UTC), "接口恢复")
    assert (episode.proposals[0].cause, episode.action) == (
        "缓存集中过期",
        "预热缓存并扩容数据库。",
    )
    assert [each.suggestion for each in episode.all_reflections] == ["过期时间加随机值。"]


def test_a_story_without_headings_keeps_hindsight_out_of_its_opening(embedded):
    Path("story.md").write_text(
        "# Certificate outage\n\nOn May 3, 2024, logins failed for an hour.\n\n"
        "The root cause was an expired certificate.\n\nRestarting the pods had no effect. "
        "Service was restored by renewing it. To prevent this, renewal is now automatic.\n"
    )
    embedded.import_cases("story.md")
    episode = only_episode(embedded)
    assert episode.text == "On May 3, 2024, logins failed for an hour."
    assert episode.proposals[0].cause == "an expired certificate"
    assert episode.action == "Service was restored by renewing it."
    assert len(episode.all_reflections) == 1


def test_a_postmortem_guides_at_once_and_teaches_only_when_confirmed(memory, folder):
    memory.import_cases([folder, SAMPLES / "chinese.md"])
    assert ids(memory.recall("each retry opened a socket", k=1)) == ["leak"]
    found = memory.diagnose(QUESTION)
    near = found.precedents[0]
    assert (found.causes, found.next_step.kind) == ((), "escalate")
    assert (near.id, near.confirmed, near.cause) == ("leak", False, None)
    assert near.proposed_fix == "We rolled back release 412."
    assert not any(lesson.confirmed for lesson in found.lessons)
    guide = compact.diagnosis(found)["unconfirmed_precedents"][0]
    assert guide["proposed_cause"] == "a connection leak in release 412"
    offered = [each for each in memory.context(memory.start(QUESTION)).items if each.id == "leak"]
    assert {each.trust for each in offered} == {"unconfirmed"}
    assert any("Proposed cause: a connection leak" in each.text for each in offered)

    memory.episode("leak").resolve("connection leak")
    found = memory.diagnose(memory.episode("leak").get().text)
    assert found.causes[0].actions[0].action == "We rolled back release 412."
    assert [each.suggestion for each in found.lessons if each.confirmed] == LESSONS


def test_importing_again_changes_nothing_and_update_takes_edits(memory, folder):
    memory.import_cases(folder)
    assert memory.import_cases(folder / "leak.md").unchanged == 1
    edit(folder / "leak.md", "a connection leak in", "a socket leak in")
    with pytest.raises(BadRowsError, match="--update"):
        memory.import_cases(folder)
    assert memory.import_cases(folder, update=True).updated == 1
    episode = only_episode(memory)
    assert [each.cause for each in episode.proposals] == ["a socket leak in release 412"]
    assert memory.import_cases(folder, update=True).unchanged == 1


def test_an_edit_keeps_what_was_confirmed_and_survives_an_export(memory, new_place, folder):
    memory.import_cases(folder)
    memory.episode("leak").check("pool", 1.0)
    memory.episode("leak").resolve("leak", action="Roll back")
    edit(folder / "leak.md", "Errors stop", "Errors end")
    assert memory.import_cases(folder, update=True).updated == 1
    episode = only_episode(memory)
    assert (episode.cause, episode.action) == ("leak", "Roll back")
    confirmed = {step.text: step.confirmed for step in episode.standing_steps}
    assert (confirmed["Check pool"], confirmed["Errors end"]) == (True, False)
    assert "Errors stop" not in confirmed
    other = new_place().open()
    other.import_cases(list(memory.export()))
    assert only_episode(other) == episode


def test_files_about_no_incident_are_passed_over_with_a_note(embedded, folder):
    for name in ("README.md", "LICENSE.txt", "postmortem-template.md", ".draft.md", "graph.csv"):
        (folder / name).write_text("Words")
    for name in ("2023/leak.md", "inc-7/README.md", "email-template-outage.md"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("Mail failed.")
    report = embedded.import_cases(folder)
    expected = {"leak", "2023/leak", "inc-7/README", "email-template-outage"}
    assert set(ids(embedded.episodes().episodes)) == expected
    assert "LICENSE.txt, README.md, graph.csv, postmortem-template.md" in " ".join(report.notes)


def test_tables_are_still_tables_in_a_folder_or_a_txt_file(embedded, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "a.csv").write_text("text,cause\nPump is loud,bearing\n")
    Path("b.txt").write_text("text\tcause\nPump is hot\tfan\n")
    embedded.import_cases([tmp_path / "tables", "b.txt"])
    assert {each.cause for each in embedded.episodes().episodes} == {"bearing", "fan"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"---\ntitle: a: b\n---\nText", "front matter is not YAML"),
        (b"---\na: &a [x]\nb: *a\n---\nText", "alias"),
        (b"Date: 03/05/2024\n\nIt failed.", "--date-format"),
        (b"caf\xe9 failed", "not UTF-8"),
        (b"word\n" * 500_000, "at most 2 MB"),
        (b"## Timeline\n" + b"- an entry\n" * 2000, "Split it"),
        (b"\n\n", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_named_and_nothing_is_written(embedded, folder, content, complaint):
    (folder / "bad.md").write_bytes(content)
    with pytest.raises(BadRowsError, match=f"bad.md: .*{complaint}"):
        embedded.import_cases(folder)
    assert not embedded.episodes().episodes


def test_options_for_columns_are_refused(embedded, folder):
    with pytest.raises(InvalidInputError, match="--cause cannot be used with documents"):
        embedded.import_cases(folder, options=ReadOptions(cause="why"))


def test_secrets_are_scrubbed_from_every_part(embedded):
    secret = "postgres://app:Zq81xTr0ub4dor@db/shop"
    parts = ("Impact", "Timeline", "Root cause", "Fix", "Lessons")
    body = "".join(f"## {part}\nIt failed on {secret} again.\n" for part in parts)
    Path("a.md").write_text(f"---\nnote: {secret}\n---\n{body}")
    embedded.import_cases("a.md")
    assert b"Zq81x" not in only_episode(embedded).to_record()


def test_the_public_postmortems_import_as_they_are(new_place, public_histories):
    memory = new_place().open(embedder="none")
    assert memory.import_cases(public_histories / "postmortems").added == 235
    nearest = memory.diagnose("Servers crashed at the leap second").precedents[0]
    assert "leap second" in f"{nearest.text} {nearest.proposed_cause}"


def test_entries_may_be_headings_and_the_root_cause_goes_before_the_trigger(embedded):
    Path("20240503140200000000000000000000.md").write_text(
        "# Mail outage\n## Trigger\nA deploy.\n## Root cause\nA full disk.\n## Timeline\n"
        "All times are PDT.\n### May 3, 2024\n#### 9:05 Mail stops\n"
    )
    embedded.import_cases(".")
    episode = only_episode(embedded)
    assert episode.proposals[0].cause == "A full disk"
    assert timeline_of(episode) == [(datetime(2024, 5, 3, 16, 5, tzinfo=UTC), "Mail stops")]


def imported(memory, text):
    Path("one.md").write_text(text)
    memory.import_cases("one.md")
    return only_episode(memory)


@pytest.mark.parametrize(
    ("before", "fix", "after"),
    [
        ("We tried rolling back, but errors continued. ", "Renewing the certificate fixed it.", ""),
        ("We first restarted it, which made things worse. ", "Deleting logs restored service.", ""),
        ("Do not restart the broker. We considered purging it. ", "Workers were scaled to 20.", ""),
        ("We restarted it. ", "We rolled back release 4.", " Errors returned to normal."),
        ("", "We rolled back release 4.", " Restarting the pods had not helped."),
        ("", "We renewed the key. This fixed it.", " We restarted the dashboards."),
        ("A restart did not help, so ", "we raised the limit.", ""),
        ("重启服务无效。", "扩大连接池后恢复。", ""),
        ("We restarted the broker. That did not help.", None, ""),
        ("We rolled back. Errors continued.", None, ""),
        ("Do not restart the broker.", None, ""),
        ("TBD", None, ""),
    ],
)
def test_the_fix_is_never_an_attempt_that_failed(embedded, before, fix, after):
    assert imported(embedded, f"# Outage\n## Resolution\n{before}{fix or ''}{after}").action == fix


@pytest.mark.parametrize(
    ("section", "causes"),
    [
        (
            "We initially suspected DNS. It was not DNS. The key had expired.",
            ["The key had expired"],
        ),
        ("We suspected DNS, but the root cause was a full disk.", ["a full disk"]),
        ("DNS was slow. DNS was ruled out. The disk was full.", ["The disk was full"]),
        ("The key was not renewed. Logins failed.", ["The key was not renewed"]),
        ("DNS was not the root cause.", []),
        ("TBD", []),
        ("Still under investigation.", []),
    ],
)
def test_the_cause_is_never_a_suspicion_or_a_placeholder(embedded, section, causes):
    episode = imported(embedded, f"# Outage\n## Root cause\n{section}")
    assert [each.cause for each in episode.proposals] == causes


def test_an_update_changes_nothing_confirmed_until_the_episode_is_reopened(memory, folder):
    def taught():
        part = confirmed_part(only_episode(memory))
        return part.action, [step.text for step in part.decisions], part.all_reflections

    memory.import_cases(folder)
    memory.episode("leak").resolve("leak")
    before = taught()
    edit(folder / "leak.md", "Card payments", "Refunds")
    edit(folder / "leak.md", "rolled back", "reverted")
    edit(folder / "leak.md", "Soak each", "Watch each")
    report = memory.import_cases(folder, update=True)
    assert "keeps its confirmed opening and fix" in " ".join(report.notes)
    assert taught() == before
    assert memory.import_cases(folder).unchanged == 1
    memory.episode("leak").reopen()
    memory.import_cases(folder, update=True)
    assert "Refunds" in only_episode(memory).text


def test_a_context_gives_every_precedent_and_then_a_few_lessons(embedded):
    advice = ("Rotate logs", "Page the owner", "Add a canary", "Test backups", "Cap each queue")
    lessons = "".join(f"- {each}.\n" for each in advice)
    Path("a.md").write_text(f"## Impact\nThe dashboard was blank.\n## Lessons\n{lessons}")
    embedded.import_cases("a.md")
    text = embedded.context(embedded.start("The dashboard was blank.")).text
    assert text.count("[lesson a") == 3
    assert text.index("[precedent a") < text.index("[lesson a")


def test_a_chinese_part_of_the_day_begins_an_entry(embedded):
    episode = imported(embedded, "## 时间线\n2024年3月5日 14:02 收到告警\n下午3:10 恢复\n")
    assert timeline_of(episode)[1] == (datetime(2024, 3, 5, 15, 10, tzinfo=UTC), "恢复")
