"""`demo`: two investigations in a scratch memory, or the console on a synthetic history."""

import tempfile
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import say
from casegraph.api.cli.diagnosis_views import show_causes, show_diagnosis, show_steps, show_suspects
from casegraph.api.cli.episode_views import show_episode

if TYPE_CHECKING:
    from casegraph.diagnosis.results import Step
    from casegraph.facade.handles import EpisodeHandle
    from casegraph.memory import Memory

commands = typer.Typer()
_SYMPTOM = "Pump P-7 discharge pressure low"
_LOADS = (0.65, 0.92)
"""In the history, the symptom means sensor drift at the first and cavitation at the second."""
_TODAY = {"load": 0.65, "vibration_mm_s": 2.4, "sensor_health": 0.93, "filter_drop_kpa": 47}
"""The readings of a clogged strainer, at a load that usually means sensor drift."""
_FIRST_GUESS = "Recalibrate the transmitter"
_CAUSE = "clogged strainer"
_CURE = "Clean the strainer"
_STRANGER = "Badge reader rejects every card"


@commands.command()
def demo(
    console: Annotated[
        bool, typer.Option("--console", help="Open the console on half a year of incidents.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The console's. 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the console's link in a browser.")] = True,
) -> None:
    """Diagnose a fault in a synthetic plant history, and one in synthetic telemetry.

    It works in a scratch memory, and touches none of yours.
    """
    from casegraph.memory import Memory
    from casegraph.settings import load_settings

    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(settings=load_settings().scratch(folder)) as memory,
    ):
        if console:
            _show_console(memory, port, browser)
        else:
            _tell_the_story(memory)


def _show_console(memory: "Memory", port: int, browser: bool) -> None:
    from casegraph.api.cli.serving import open_console, require_console
    from casegraph.api.demo_history import fill

    require_console("demo --console")
    say("Recording half a year of synthetic incidents in a scratch memory, which goes on exit.")
    fill(memory)
    open_console(memory, port=port, browser=browser)


def _tell_the_story(memory: "Memory") -> None:
    from casegraph.api.plant_history import plant_history

    report = memory.import_cases(plant_history())
    say(
        f"Imported {report.added} synthetic incidents from a plant's cooling system "
        "into a scratch memory."
    )
    for load in _LOADS:
        say(f'\n"{_SYMPTOM}" at {load:.0%} load', "bold")
        diagnosis = memory.diagnose(_SYMPTOM, scene="cooling", conditions={"load": load}, k=3)
        show_causes(diagnosis)
    say(f'\n"{_STRANGER}"', "bold")
    diagnosis = memory.diagnose(_STRANGER, scene="cooling")
    say(f"Abstained: {diagnosis.abstained}, with novelty {diagnosis.novelty:.2f}.")
    _investigate(memory)
    _read_telemetry(memory)


def _read_telemetry(memory: "Memory") -> None:
    from casegraph.api.shop_incident import ALERT, shop_incident

    say(f'\nAnother system, with no history: "{ALERT}"', "bold")
    say("The alert comes with synthetic metrics, logs and a call graph.")
    episode = memory.start(**shop_incident(), id="shop-1")
    show_suspects(episode.diagnose())
    episode.resolve("memory leak", component="cart", action="Roll back", by="demo")
    say("\nThe incident, as it was recorded", "bold")
    show_episode(episode.get())


def _investigate(memory: "Memory") -> None:
    load = _TODAY["load"]
    episode = memory.start(_SYMPTOM, scene="cooling", conditions={"load": load}, id="today")
    say(f'\nA new investigation: "{_SYMPTOM}" at {load:.0%} load', "bold")
    show_steps(episode.diagnose())

    episode.attempt(_FIRST_GUESS, worked=False)
    say(f'\nThe operator tries "{_FIRST_GUESS}", and it fails', "bold")
    diagnosis = episode.diagnose()
    show_diagnosis(diagnosis)

    while diagnosis.next_step and diagnosis.next_step.kind != "escalate":
        say(f"\n{_carry_out(episode, diagnosis.next_step)}", "bold")
        diagnosis = episode.diagnose()
        show_steps(diagnosis)
    episode.resolve(_CAUSE, action=_CURE, by="demo")
    say("\nThe investigation, as it was recorded", "bold")
    show_episode(episode.get())

    say("\nThe next one like it", "bold")
    show_diagnosis(memory.diagnose(_SYMPTOM, scene="cooling", conditions=_TODAY))


def _carry_out(episode: "EpisodeHandle", step: "Step") -> str:
    """Plays the operator, and says what happened."""
    if step.kind == "check":
        episode.check(step.name, _TODAY[step.name])
        return f"The operator reads {step.name}: {_TODAY[step.name]}"
    worked = step.name == _CURE
    episode.attempt(step.name, worked=worked)
    return f'The operator tries "{step.name}", and it {"works" if worked else "fails"}'
