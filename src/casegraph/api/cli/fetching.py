"""`fetch`: an episode's metrics, or the result of a check, from Prometheus."""

from typing import Annotated

import typer

from casegraph.api.cli.console import complain, emit, say
from casegraph.api.cli.diagnosis_views import show_diagnosis
from casegraph.api.cli.options import AsJson, EpisodeId, open_memory

commands = typer.Typer()


@commands.command()
def fetch(
    context: typer.Context,
    id: EpisodeId,
    check: Annotated[
        str | None, typer.Option(help="Run this condition's query, and record its result.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Attach the series around an episode from Prometheus, or answer one check from there."""
    from casegraph.facade.prometheus import Checked

    with open_memory(context) as memory:
        prometheus = memory.prometheus
        result = prometheus.fetch(id) if check is None else prometheus.check(id, check)
        diagnosis = memory.parts.episode_handle(id).diagnose()
    if as_json:
        emit({"episode_id": id, **dict(result), "diagnosis": diagnosis})
        return
    if isinstance(result, Checked):
        say(result.query, "dim")
        say(f"{result.condition}: {'nothing found' if result.value is None else result.value}")
    else:
        say(f"Attached {result.series:,} series as step {result.step_id}.", "dim")
        for name, problem in result.problems.items():
            complain(f"Query {name!r} gave nothing. {problem}")
    if diagnosis.degraded:
        complain(f"There is no diagnosis for now: {diagnosis.reason}")
    else:
        show_diagnosis(diagnosis, episode_id=id)
