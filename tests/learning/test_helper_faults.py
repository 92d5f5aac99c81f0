"""Whatever befalls the helper or the folders that it writes, questions stay right and prompt."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import casegraph
from casegraph.core import background
from casegraph.core.background import Background, Chore
from casegraph.learning import fitter
from casegraph.learning.publications import Lessee

CAUSES = {"worn seal": "pump drips", "loose belt": "fan squeals", "clog": "filter is blocked"}


def cases(count, start=0):
    causes = list(CAUSES)
    for number in range(start, start + count):
        cause = causes[number % len(causes)]
        text = f"{CAUSES[cause]} unit{number} bay{number % 7}"
        yield {"id": f"c{number}", "scene": "plant", "text": text, "cause": cause}


def ask(memory):
    return memory.diagnose("pump drips", scene="plant").causes[0].cause


def model_files(folder):
    return sorted(path.name for path in folder.rglob("diagnosis-*"))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


@pytest.fixture
def helpers(monkeypatch):
    """The test's own, which are ended with it."""
    own = background._Helpers()
    monkeypatch.setattr(background, "_helpers", own)
    yield own
    for helper in own._helpers:
        helper._process.kill()


def wait_until_idle(helpers):
    with helpers._changed:
        assert helpers._changed.wait_for(
            lambda: not any(helper.orders for helper in helpers._helpers), timeout=120
        )


def test_an_erasure_finds_a_model_published_after_the_program_changed_folder(
    new_place, tmp_path, monkeypatch
):
    first = new_place(cold_url="cold", facts_url="sqlite:///facts.db").open()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    with first.for_tenant("second") as second:
        assert second.settings.cold_url == str(tmp_path / "cold")
        assert second.settings.facts_url.get_secret_value() == f"sqlite:///{tmp_path}/facts.db"
        assert second.settings.given_in == tmp_path
        second.import_cases(cases(9))
        ask(second)
        assert model_files(tmp_path / "cold")
        second.erase(episode="c0")
    assert model_files(tmp_path / "cold") == []


DELETING_HELPER = """
import shutil
from casegraph.jobs import helper
from casegraph.learning.model_files import ModelFiles

def save(*arguments, save=ModelFiles.save):
    shutil.rmtree({home!r}, ignore_errors=True)
    return save(*arguments)

ModelFiles.save = save
helper.main()
"""


def test_a_home_that_is_deleted_during_a_fit_or_before_it_stays_deleted(place):
    memory = place.open(embedder="none")
    memory.import_cases(cases(9))
    home = memory.settings.home
    order = Background(memory.settings, "none")._order(Chore("fit models")).line()
    memory.close()
    program = DELETING_HELPER.format(home=str(home))
    done = subprocess.run([sys.executable, "-c", program], input=2 * order, capture_output=True)
    assert not home.exists()
    assert done.stdout.count(background.REPLY) == 2


def test_a_helper_adds_no_file_just_after_a_close_and_then_goes_on(new_place, helpers):
    memory = new_place().open(background=True)
    memory.import_cases(cases(12))
    ask(memory)
    before = model_files(memory.settings.cache)
    memory.import_cases(cases(3, start=12))
    ask(memory)
    memory.close()
    time.sleep(1)
    assert model_files(memory.settings.cache) == before
    wait_until_idle(helpers)
    assert model_files(memory.settings.cache) != before


@pytest.mark.parametrize("as_written", ["", "absolute"])
def test_a_helper_finds_a_casegraph_that_lies_beside_the_script(monkeypatch, as_written):
    root = str(Path(casegraph.__file__).parents[1])
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", [as_written and root, "/libraries"])
    assert background.import_path().split(os.pathsep) == [root, "/libraries"]


def test_where_helpers_keep_dying_the_caller_warns_once_and_refits(
    new_place, helpers, monkeypatch, caplog
):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    memory = new_place().open(background=True)
    memory.import_cases(cases(12))
    ask(memory)
    before = model_files(memory.settings.cache)
    memory.import_cases(cases(3, start=12))
    for _ in range(4):
        assert ask(memory) == "worn seal"
        wait_until_idle(helpers)
    assert model_files(memory.settings.cache) != before
    (warning,) = warnings(caplog)
    assert "keeps failing" in warning


def test_a_frozen_helper_is_ended_and_the_caller_goes_on(new_place, helpers, monkeypatch):
    monkeypatch.setattr(background, "HEARTBEAT_SECONDS", 0.01)
    give = background._Helper.give

    def freeze_and_give(helper, order):
        helper._process.send_signal(signal.SIGSTOP)
        give(helper, order)

    monkeypatch.setattr(background._Helper, "give", freeze_and_give)
    settings = new_place().open(background=True).settings
    assert not Background(settings, "none").run(Chore("checkpoint"))


def test_a_model_that_cannot_be_shared_serves_and_is_shared_by_a_later_refit(
    new_place, tmp_path, caplog
):
    cold = tmp_path / "cold"
    cold.mkdir()
    (cold / "models").write_text("in the way")
    memory = new_place(cold_url=str(cold)).open()
    memory.import_cases(cases(9))
    ask(memory)
    head = memory.parts.store.head(memory.tenant)
    assert ask(memory) == ask(memory) == "worn seal"
    assert memory.parts.store.head(memory.tenant) == head
    (warning,) = warnings(caplog)
    assert "CASEGRAPH_COLD_URL" in warning
    (cold / "models").unlink()
    memory.refit("plant")
    assert model_files(cold)


DYING_FITTER = """
import os
from casegraph import Memory
from casegraph.learning.fitter import Fitter

Fitter.fitted = lambda *_: os._exit(9)
Memory().refit("plant")
"""


def test_the_lease_of_a_process_that_has_died_is_taken_over_at_once(place, monkeypatch):
    memory = place.open(embedder="none")
    memory.import_cases(cases(9))
    with place.spawn(DYING_FITTER) as dying:
        assert dying.wait() == 9
    monkeypatch.setattr(fitter, "_POLL_SECONDS", None)  # Any wait for the lease is an error.
    assert ask(memory) == "worn seal"
    assert not Lessee.this_process().has_died
    assert not Lessee(machine=0, process=dying.pid).has_died


def test_a_second_home_answers_from_its_earlier_model_while_its_helper_fits(
    new_place, tmp_path, monkeypatch
):
    place = new_place("neo4j")
    one, other = place.open(), place.open(home=tmp_path / "other machine")
    one.import_cases(cases(12))
    assert ask(one) == ask(other)
    earlier = model_files(other.settings.cache)
    one.import_cases(cases(3, start=12))
    ask(one)
    chores = []
    monkeypatch.setattr(Background, "start", lambda _, chore: chores.append(chore) or True)
    assert ask(other) == "worn seal"
    assert model_files(other.settings.cache) == earlier
    for chore in chores:
        other.parts.models.fit(chore)
    assert model_files(other.settings.cache) == model_files(one.settings.cache)
