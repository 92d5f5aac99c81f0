"""`recall` and `diagnose`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

import typer

from casegraph.api.cli.console import complain, emit, say, shortened
from casegraph.api.cli.diagnosis_views import CAUSES_SHOWN, show_diagnosis
from casegraph.api.cli.options import (
    AsJson,
    Costs,
    Scene,
    Set,
    open_memory,
    parse_conditions,
    parse_costs,
    parse_tests,
)
from casegraph.api.cli.table_options import with_question_options
from casegraph.api.cli.telemetry_options import (
    AlertTime,
    Logs,
    Series,
    Topology,
    Traces,
    telemetry_in,
)
from casegraph.api.cli.views import first_few, show_precedents
from casegraph.errors import InvalidInputError, StoreUnavailableError, did_you_mean
from casegraph.telemetry.sources import KINDS, Paths

if TYPE_CHECKING:
    from casegraph.case_files import CaseFile, ReadOptions, Row
    from casegraph.core.answers import Answer
    from casegraph.diagnosis.results import Diagnosis
    from casegraph.memory import Memory
    from casegraph.recall.precedents import Precedent

commands = typer.Typer()
_EPISODES_SAMPLED = 50
"""Of each scene, to learn which conditions hold tags or words. By judgement."""
_COLUMNS_NAMED = 5
T = TypeVar("T", "Diagnosis", "Answer[Precedent]")

Text = Annotated[str, typer.Argument(metavar="[TEXT]", help="What is wrong.", show_default=False)]
Where = Annotated[
    list[str] | None,
    typer.Option(
        help="A filter: `load=0.6..0.7`, `load>0.6`, `site=a|b`, `site!=a`, or `alerts~tag`."
    ),
]
From = Annotated[
    Path | None,
    typer.Option("--from", help="A file of questions, in the form of cases. `-` is stdin."),
]
Count = Annotated[int | None, typer.Option("-k", help="How many to return.")]


def _tried(flag: str, help: str) -> Any:
    return typer.Option(flag, help=help, rich_help_panel="Tried so far (each may be repeated)")


Failed = Annotated[list[str] | None, _tried("--failed", "A fix that did not work.")]
Worked = Annotated[list[str] | None, _tried("--worked", "A fix that worked.")]
RuledOut = Annotated[list[str] | None, _tried("--ruled-out", "A cause that it is not.")]
Findings = Annotated[list[str] | None, _tried("--finding", "Something found, in words.")]
Empty = Annotated[list[str] | None, _tried("--empty", "A condition at which nothing was found.")]


@commands.command()
@with_question_options
def diagnose(
    context: typer.Context,
    options: "ReadOptions",
    incident: Text = "",
    episode: Annotated[
        str | None, typer.Option(help="A recorded episode, with all its steps, instead of TEXT.")
    ] = None,
    scene: Scene = None,
    settings: Set = None,
    where: Where = None,
    k: Count = None,
    cost: Costs = None,
    failed: Failed = None,
    worked: Worked = None,
    ruled_out: RuledOut = None,
    findings: Findings = None,
    empty: Empty = None,
    series: Series = None,
    logs: Logs = None,
    traces: Traces = None,
    topology: Topology = None,
    time: AlertTime = None,
    source: From = None,
    as_json: AsJson = False,
) -> None:
    """Say what to do next about an incident, and name its likely causes and precedents."""
    given = _question(incident, scene, settings, where, k)
    given.update(
        costs=parse_costs(cost),
        failed=failed,
        worked=worked,
        ruled_out=ruled_out,
        findings=findings,
        empty=empty,
        time=time,
        **telemetry_in(series, logs, traces, topology),
    )
    show = partial(show_diagnosis, most=k or CAUSES_SHOWN, episode_id=episode)
    with open_memory(context) as memory:
        if episode is None:
            _Asker(memory, memory.diagnose, show, dict, as_json).run(given, source, options)
        else:
            fields = _about_an_episode(given, source, options)
            ask = memory.episode(episode).diagnose
            _Asker(memory, ask, show, dict, as_json).answer(episode, fields)


@commands.command()
@with_question_options
def recall(
    context: typer.Context,
    options: "ReadOptions",
    incident: Text = "",
    scene: Scene = None,
    settings: Set = None,
    where: Where = None,
    k: Count = None,
    since: Annotated[str | None, typer.Option(help="Only from this ISO time on.")] = None,
    until: Annotated[str | None, typer.Option(help="Only before this ISO time.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's decisions.")] = None,
    decision_type: Annotated[str | None, typer.Option(help="Only decisions of this type.")] = None,
    half_life: Annotated[
        float | None, typer.Option(min=1e-6, max=1e6, help="Days in which a score halves.")
    ] = None,
    confirmed: Annotated[
        bool, typer.Option("--confirmed", help="Only episodes with a confirmed cause.")
    ] = False,
    series: Series = None,
    logs: Logs = None,
    traces: Traces = None,
    topology: Topology = None,
    time: AlertTime = None,
    source: From = None,
    as_json: AsJson = False,
) -> None:
    """Find the most similar past episodes."""
    given = _question(incident, scene, settings, where, k)
    given.update(
        since=since,
        until=until,
        agent=agent,
        decision_type=decision_type,
        confirmed=confirmed,
        half_life=timedelta(days=half_life) if half_life else None,
        time=time,
        **telemetry_in(series, logs, traces, topology),
    )
    with open_memory(context) as memory:
        asker = _Asker(memory, memory.recall, show_precedents, _precedents_as_json, as_json)
        asker.run(given, source, options)


def _about_an_episode(
    given: dict[str, Any], source: Path | None, options: "ReadOptions"
) -> dict[str, Any]:
    """The arguments of `episode.diagnose`. Any other would be dropped in silence."""
    from casegraph.case_files import ReadOptions

    fields = {name: value for name, value in given.items() if value or value == 0}
    if fields.keys() - {"where", "k", "costs"} or source or options != ReadOptions():
        raise InvalidInputError(
            "--episode goes only with --where, -k and --cost. To add to an episode, "
            "use `casegraph check`, `attach`, `attempt`, `note` or `rule-out`."
        )
    return fields


def _precedents_as_json(found: "Answer[Precedent]") -> dict[str, Any]:
    return {"precedents": found, "query_id": found.query_id}


def _question(
    text: str, scene: str | None, settings: list[str] | None, where: list[str] | None, k: int | None
) -> dict[str, Any]:
    return {
        "text": text,
        "scene": scene,
        "conditions": parse_conditions(settings),
        "where": parse_tests(where),
        "k": k,
    }


@dataclass(frozen=True)
class _Asker(Generic[T]):
    """Asks one question or a file of them, and prints each answer."""

    memory: "Memory"
    ask: Callable[..., T]
    show: Callable[[T], None]
    json_form: Callable[[T], dict[str, Any]]
    as_json: bool

    def run(self, given: dict[str, Any], source: Path | None, options: "ReadOptions") -> None:
        """`given` is the question on the command line, or the defaults for those of `source`."""
        from casegraph.case_files import ReadOptions

        if source is not None:
            if given["text"]:
                raise InvalidInputError("Give either TEXT or --from.")
            self.memory.paths = Paths(source.parent)
            self._answer_file(_questions(self.memory, source, options), given)
            return
        if options != ReadOptions():
            raise InvalidInputError(
                "Options such as --text and --conditions say how to read the file of --from. "
                "Describe one incident with TEXT and --set."
            )
        if not any(given.get(name) for name in ("text", "conditions", "where", "scene", *KINDS)):
            raise InvalidInputError(
                "Describe the incident with TEXT or --set, or pass --from FILE."
            )
        answer = self.answer(None, given)
        self._check_names(answer, given["scene"], given["conditions"])

    def _answer_file(self, file: "CaseFile", defaults: dict[str, Any]) -> None:
        """A bad question is reported in its turn, and those after it are still answered."""
        from casegraph.api.forms import question_fields
        from casegraph.case_files.intake import BadRow, read_rows

        checked_scenes = set()

        def answer_row(row: "Row") -> None:
            id = row.fields.get("id")
            fields = question_fields(row.fields, defaults)
            if not self.as_json:
                say(f"\n{id or row.place}: {shortened(str(fields['text']))}", "bold")
            answer = self.answer(id, fields)
            if fields["scene"] not in checked_scenes:
                checked_scenes.add(fields["scene"])
                self._check_names(answer, fields["scene"], {})

        failed = False
        for outcome in read_rows(file.rows(), answer_row, column_of=file.column_of):
            if isinstance(outcome, BadRow):
                failed = True
                complain(f"Error: {outcome.row.place}: {outcome.reason}")
                if self.as_json:
                    emit({"id": outcome.row.fields.get("id"), "error": outcome.reason})
        if failed:
            raise typer.Exit(1)

    def answer(self, id: object, fields: dict[str, Any]) -> T:
        answer = self.ask(**fields)
        if self.as_json:
            emit({"id": id, **self.json_form(answer)})
        outage = getattr(answer, "reason", None)
        if outage:
            raise StoreUnavailableError(outage)
        if not self.as_json:
            self.show(answer)
            say(f"Query {answer.query_id}", "dim")
        return answer

    def _check_names(self, answer: T, scene: str | None, conditions: dict[str, Any]) -> None:
        from casegraph.graph_model.empty_checks import said_to_be_empty, without

        # A diagnosis that is shown to a person comes with its own warnings.
        if not hasattr(answer, "warnings"):
            _point_out_typos(self.memory, scene, conditions)
        elif self.as_json:
            # Only the diagnosis knows the names that have never had a value.
            _point_out_typos(self.memory, scene, without(conditions, said_to_be_empty(conditions)))


def _questions(memory: "Memory", source: Path, options: "ReadOptions") -> "CaseFile":
    """A table's columns that are named like the memory's conditions are read as conditions."""
    from casegraph.case_files import CaseFile

    file = CaseFile(source, options, partial(_known_conditions, memory))
    for note in file.notes():
        complain(note)
    ignored = file.ignored_columns()
    if ignored:
        names = first_few(ignored, _COLUMNS_NAMED, ", ")
        complain(f"Columns left out: {names}. --conditions reads them.")
    return file


def _known_conditions(memory: "Memory") -> dict[str, Any]:
    """Each condition's name, with a recent value of it or None."""
    known: dict[str, Any] = {}
    for scene in memory.scenes():
        known = dict.fromkeys(scene.conditions) | known
        for episode in memory.episodes(scene=scene.name, limit=_EPISODES_SAMPLED).episodes:
            known.update(episode.decisions[-1].conditions)
    return known


def _point_out_typos(memory: "Memory", scene: str | None, conditions: dict[str, Any]) -> None:
    from casegraph.core.names import name_key

    scenes = memory.scenes(scene) or memory.scenes()
    names = [each.name for each in scenes]
    if scene and scenes and name_key(scene) not in map(name_key, names):
        complain(f"There is no scene {scene!r}.{did_you_mean(scene, names)}")
    elif scenes:
        held = {name for each in scenes for name in (*each.conditions, *each.read_conditions)}
        keys = set(map(name_key, held))
        for name in sorted(conditions):
            if name_key(name) not in keys:
                complain(f"No episode here has a condition {name!r}.{did_you_mean(name, held)}")
