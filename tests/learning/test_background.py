"""Models are fitted outside requests and off their interpreter, once for all processes."""

import json
import subprocess
import sys
import time

import pytest
from support import write_lines
from typer.testing import CliRunner

from casegraph import Memory
from casegraph.api.cli import app
from casegraph.api.plant_history import plant_history
from casegraph.core.background import Background
from casegraph.learning import fitter
from casegraph.learning.fitting import scene as fitting
from casegraph.learning.publications import Publication

QUESTION = {"text": "Pump P-7 pressure low", "scene": "cooling", "conditions": {"load": 0.7}}
GEARBOX = {"scene": "cooling", "text": "Gearbox oil is foaming", "cause": "water in the oil"}


def cases(count, start=0):
    history = list(plant_history(start + count))[start:]
    return [case | {"id": f"c{start + n}"} for n, case in enumerate(history)]


def answer(memory):
    return memory.diagnose(**QUESTION).model_copy(update={"query_id": ""})


def model_files(memory):
    return sorted(path.name for path in memory.settings.cache.glob("models/*/diagnosis-*"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def fits(monkeypatch):
    """The number of examples of each fit in this interpreter."""
    sizes = []

    def fit_scene(examples, *more, fit=fitting.fit_scene):
        sizes.append(len(examples))
        return fit(examples, *more)

    monkeypatch.setattr(fitting, "fit_scene", fit_scene)
    return sizes


@pytest.fixture
def started(monkeypatch):
    """The chores given to a helper that never gets round to them."""
    chores = []
    monkeypatch.setattr(Background, "start", lambda _, chore: chores.append(chore) or True)
    return chores


def test_a_helper_fits_and_publishes_what_this_process_would_have(place, new_place, fits):
    memory, reference = place.open(background=True), new_place().open()
    memory.import_cases(cases(40))
    first, before = answer(memory), model_files(memory)
    memory.import_cases(cases(12, start=40))
    assert answer(memory).causes
    wait_until(lambda: before[0] not in model_files(memory))
    assert fits == []
    reference.import_cases(cases(40))
    assert answer(reference) == first
    reference.import_cases(cases(12, start=40))
    assert answer(memory) == answer(place.open(background=True)) == answer(reference)


def test_the_import_command_has_the_first_model_fitted_before_any_question(tmp_path, fits, started):
    home, file = tmp_path / "home", tmp_path / "past.jsonl"
    write_lines(file, [case | {"time": str(case["time"])} for case in cases(16)])
    command = ["--home", str(home), "import", str(file)]
    assert CliRunner().invoke(app, [*command, "--dry-run"]).exit_code == 0
    assert started == []
    assert CliRunner().invoke(app, command).exit_code == 0
    (chore,) = started
    with Memory(home) as memory:
        memory.parts.models.fit(chore)
        assert fits == [16]
        assert answer(memory).causes
    assert fits == [16]


def test_a_question_waits_only_for_a_first_model_or_a_scene_that_has_doubled(
    embedded, fits, started
):
    embedded.import_cases(cases(16))
    answer(embedded)
    embedded.import_cases(cases(15, start=16))
    answer(embedded)
    assert fits == [16]
    assert ("fit models", ("cooling",)) in started
    embedded.import_cases(cases(1, start=31))
    answer(embedded)
    assert len(fits) == 2


def test_what_was_confirmed_or_corrected_since_the_fit_counts_at_once(embedded, fits, started):
    embedded.import_cases([*cases(40), GEARBOX | {"id": "old", "time": "2001-01-01"}])
    embedded.refit("cooling")
    embedded.episode("old").resolve("overfilled")
    backdated = {"scene": "cooling", "text": "Fan belt squeals", "time": "2002-01-01"}
    embedded.import_cases([backdated | {"cause": "worn belt"}])
    corrected = embedded.diagnose(GEARBOX["text"]).causes
    assert corrected[0].cause == "overfilled"
    assert GEARBOX["cause"] not in [each.cause for each in corrected]
    assert embedded.diagnose("Fan belt squeals").causes[0].cause == "worn belt"
    assert len(fits) == 1


def test_a_merge_or_an_ignored_condition_is_never_answered_by_the_old_model(
    embedded, fits, started
):
    embedded.import_cases(cases(40))
    answer(embedded)
    embedded.ignore_conditions("cooling", ["load"])
    answer(embedded)
    embedded.causes.merge("cooling", ["cavitation"], into="starved inlet")
    answer(embedded)
    assert len(fits) == 3


def test_replicas_share_one_fit_and_an_erasure_takes_it_from_all(new_place, tmp_path, fits):
    place = new_place("neo4j", cold_url=str(tmp_path / "shared"))
    one, other = place.open(), place.open(home=tmp_path / "other machine")
    one.import_cases([*cases(40), GEARBOX | {"id": "private"}])
    assert answer(one) == answer(other)
    assert len(fits) == 1
    assert "published models" in other.erase(episode="private").checked
    assert [path for path in (tmp_path / "shared").rglob("*") if path.is_file()] == []
    assert answer(one) == answer(other)
    assert len(fits) == 2
    files = [path for path in tmp_path.rglob("diagnosis-*") if path.is_file()]
    assert files
    assert not any(b"foaming" in path.read_bytes() for path in files)


def test_a_fit_that_another_process_has_begun_is_waited_for(new_place, fits, monkeypatch):
    place = new_place()
    one, other = place.open(), place.open()
    one.import_cases(cases(8))
    fitted = fitter.Fitter.fitted
    waits = []

    def stop_waiting(_):
        waits.append(len(fits))
        raise TimeoutError

    def ask_meanwhile(self, kind, training_set):
        if not waits:
            with pytest.raises(TimeoutError):
                answer(other)
        return fitted(self, kind, training_set)

    monkeypatch.setattr(fitter.time, "sleep", stop_waiting)
    monkeypatch.setattr(fitter.Fitter, "fitted", ask_meanwhile)
    assert answer(one) == answer(other)
    assert (waits, fits) == ([0], [8])


def test_a_lease_from_the_past_or_the_future_holds_nothing_up():
    now, year = time.time(), 365 * 86_400
    assert Publication(leased_from=now, leased_until=now + 60).is_being_fitted
    assert not Publication(leased_from=now - 90, leased_until=now - 30).is_being_fitted
    assert not Publication(leased_from=now + year, leased_until=now + year + 60).is_being_fitted


def test_a_script_without_a_main_guard_runs_once_and_its_fit_outlives_it(new_place, tmp_path):
    place = new_place()
    memory = place.open(embedder="none")
    memory.import_cases(cases(40))
    memory.refit("cooling")
    before = model_files(memory)
    memory.import_cases(cases(12, start=40))
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from casegraph import Memory\n"
        "with Memory() as memory:\n"
        f"    print(memory.diagnose(**{json.dumps(QUESTION)}).scene, 'sklearn' in sys.modules)\n"
    )
    environment = place.environment(background="true")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "cooling False\n", "")
    wait_until(lambda: before[0] not in model_files(memory))
    assert len(model_files(memory)) == 1


def test_where_no_helper_can_start_the_question_fits_for_itself(new_place, fits, monkeypatch):
    from casegraph.core import background

    monkeypatch.setattr(background, "_helpers", background._Helpers())
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    memory = new_place().open(background=True)
    memory.import_cases(cases(16))
    assert answer(memory).causes
    assert fits == [16]
