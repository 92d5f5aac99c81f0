"""`demo`: one investigation in a scratch memory."""

import tempfile
from typing import TYPE_CHECKING

import typer

from casegraph.api.cli.console import say
from casegraph.api.cli.episode_views import show_episode
from casegraph.api.cli.views import listed, show_diagnosis, show_precedents

if TYPE_CHECKING:
    from casegraph.memory import Memory

commands = typer.Typer()
_SYMPTOM = "Pump P-7 discharge pressure low"
_LOADS = (0.65, 0.92)
"""In the history, the symptom means sensor drift at the first and cavitation at the second."""
_STRANGER = "Badge reader rejects every card"


@commands.command()
def demo() -> None:
    """Diagnose a fault in a synthetic plant history.

    It works in a scratch memory, and touches none of yours.
    """
    from casegraph.api.plant_history import plant_history
    from casegraph.memory import Memory
    from casegraph.settings import load_settings

    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(settings=load_settings().scratch(folder)) as memory,
    ):
        report = memory.import_cases(plant_history())
        say(
            f"Imported {report.added} synthetic incidents from a plant's cooling system "
            "into a scratch memory."
        )
        for load in _LOADS:
            say(f'\n"{_SYMPTOM}" at {load:.0%} load', "bold")
            diagnosis = memory.diagnose(_SYMPTOM, scene="cooling", conditions={"load": load}, k=3)
            show_diagnosis(diagnosis)
        say(f'\n"{_STRANGER}"', "bold")
        diagnosis = memory.diagnose(_STRANGER, scene="cooling")
        say(f"Abstained: {diagnosis.abstained}, with novelty {diagnosis.novelty:.2f}.")
        _investigate(memory)


def _investigate(memory: "Memory") -> None:
    from casegraph.graph_model.models import Evidence

    conditions = {"load": 0.66}
    episode = memory.start(_SYMPTOM, scene="cooling", conditions=conditions, id="today")
    likeliest = episode.diagnose().causes[0]
    evidence = [Evidence(source_type="log", source_id="scada-0822", relevance=0.9)]
    switch = episode.decide("Switch to the backup line", expected=3.4, evidence=evidence)
    switch.observe("pressure", 2.6, unit="MPa", success=False)
    best_action = likeliest.actions[0].action
    fix = episode.decide(best_action, expected=3.4, evidence=evidence)
    fix.observe("pressure", 3.4, unit="MPa", success=True)
    episode.resolve(likeliest.cause, action=best_action, by="demo")
    say("\nA new investigation, as it was recorded", "bold")
    show_episode(memory.get(episode.id))

    say(f"\nThe next one like it, at {listed(conditions)}", "bold")
    show_diagnosis(memory.diagnose(_SYMPTOM, scene="cooling", conditions=conditions), most=1)
    say()
    show_precedents(memory.recall(_SYMPTOM, scene="cooling", conditions=conditions, k=3))
