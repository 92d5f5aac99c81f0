"""How each write changes an episode.

These are pure functions. A repeated write returns the very episode that it was given.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from casegraph.core.names import name_key
from casegraph.core.values import MAX_CONDITIONS, MAX_DECISIONS, Conditions
from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.graph_model import readings, trust
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.inputs import (
    Case,
    Given,
    GivenAttachment,
    GivenAttempt,
    GivenDecision,
    GivenFinding,
    GivenOutcome,
    GivenRetraction,
    GivenRuleOut,
    GivenStep,
)
from casegraph.graph_model.models import (
    ACTION,
    ATTACHMENT,
    OPENING,
    RETRACTION,
    RULE_OUT,
    WORKED,
    Decision,
    Episode,
    Finding,
    Outcome,
    Reflection,
)
from casegraph.graph_model.typos import is_respelling

IMPORTER = "import"
"""Who is said to have confirmed a cause that came with a case."""

MAX_WINDOWS = 50
"""In one episode, as each is read again with every later one. By judgement."""

ABOUT_THE_CAUSE = ("component", "detail", "action")

_ONLY_IN_THE_OPENING = {"text", "conditions", "evidence", "window"}
_IN_THE_OPENING = _ONLY_IN_THE_OPENING | {"time", "agent"}


def open_episode(
    case: Case, id: str, write_hash: str, now: datetime, recorded_by: str | None = None
) -> Episode:
    time = case.time or now
    opening = Decision(
        id=id + OPENING,
        text=case.text,
        decision_type="opening",
        time=time,
        agent=case.agent,
        conditions=case.conditions,
        evidence=case.evidence,
        window=case.brought_window(),
        recorded_by=recorded_by,
        confirmed=case.cause is not None,
    )
    confirmations = (
        [Finding(cause=case.cause, by=IMPORTER, time=time, after=1)] if case.cause else []
    )
    return Episode(
        id=id,
        scene=case.scene,
        time=time,
        owner=case.owner,
        agent=case.agent,
        cause=case.cause,
        component=case.component,
        detail=case.detail,
        action=case.action,
        url=case.url,
        metadata=case.metadata,
        decisions=(opening,),
        confirmations=tuple(confirmations),
        write_hash=write_hash,
    )


def update_case(
    episode: Episode,
    case: Case,
    curation: Curation,
    write_hash: str,
    now: datetime,
    reading: readings.Reading | None = None,
) -> Episode:
    """Replace the fields and conditions that `case` gives, and keep the rest of the trajectory.

    `reading` is that of the case's telemetry, if it has any.
    """
    if episode.duplicate_of:
        return episode
    reading = reading or readings.reading_of(episode.decisions[0])
    if reading is None:
        return _updated(episode, case, curation, write_hash, now)
    bare = readings.with_reading(episode, 0, None)
    return readings.with_reading(_updated(bare, case, curation, write_hash, now), 0, reading)


def _updated(
    episode: Episode, case: Case, curation: Curation, write_hash: str, now: datetime
) -> Episode:
    given = _fields_to_update(episode, case, curation)
    opening = {name: given[name] for name in given.keys() & _IN_THE_OPENING}
    first, *later = episode.with_added_conditions().decisions
    decisions = (first.model_copy(update=opening), *later)
    fields = {name: given[name] for name in given.keys() - _ONLY_IN_THE_OPENING}

    cause = fields.get("cause", episode.cause)
    is_first_cause = episode.cause is None and cause is not None
    if case.cause and cause and cause != episode.cause:
        after = trust.steps_before_a_token(episode) if is_first_cause else len(decisions)
        finding = Finding(cause=case.cause, by=IMPORTER, time=now, after=after)
        fields.update(_confirmed_fields(episode, case, cause, finding, curation))
    updated = revised(episode, decisions=decisions, write_hash=write_hash, **fields)
    if is_first_cause:
        # Only a first cause confirms steps. A file that corrects one knows nothing of later steps.
        updated = trust.confirmed_unseen(updated)
    return updated.with_known_conditions()


def _fields_to_update(episode: Episode, case: Case, curation: Curation) -> dict[str, Any]:
    given = {name: getattr(case, name) for name in case.model_fields_set - {"id"}}
    given["conditions"] = episode.conditions | case.conditions
    given["metadata"] = episode.metadata | case.metadata
    if not case.cause:
        return given
    given["cause"] = curation.canonical(given.get("scene", episode.scene), case.cause)
    if given["cause"] != episode.cause and case.cause == _last_imported_cause(episode):
        # The row still holds the cause that someone has since corrected, and the correction stands.
        for name in ("cause", *ABOUT_THE_CAUSE):
            given.pop(name, None)
    return given


def _last_imported_cause(episode: Episode) -> str | None:
    imported = [each.cause for each in episode.all_confirmations if each.write_hash is None]
    return imported[-1] if imported else None


def decide(
    episode: Episode,
    given: GivenDecision,
    id: str,
    now: datetime,
    recorded_by: str | None = None,
    rescaled: Conditions | None = None,
) -> Episode:
    """`rescaled` is stored for the given conditions. A repeat is still known by those given."""
    if _repeats(episode.decisions, id, given, "Decision"):
        return episode
    return _with_step(
        episode,
        given,
        now,
        id=id,
        text=given.text,
        decision_type=given.decision_type,
        conditions=episode.decisions[-1].conditions | (rescaled or given.conditions),
        added=tuple(given.conditions),
        empty=given.empty,
        expected=given.expected,
        recorded_by=recorded_by,
    )


def attach(
    episode: Episode, given: GivenAttachment, id: str, now: datetime, recorded_by: str | None = None
) -> Episode:
    """The step alone. Its reading is put on it before it is stored."""
    if _repeats(episode.decisions, id, given, "Decision"):
        return episode
    if sum(step.window is not None for step in episode.decisions) >= MAX_WINDOWS:
        raise InvalidInputError(
            f"An episode takes telemetry at most {MAX_WINDOWS} times. Start a new one."
        )
    return _with_step(
        episode,
        given,
        now,
        id=id,
        text=given.text,
        decision_type=ATTACHMENT,
        window=given.window,
        recorded_by=recorded_by,
    )


def attempt(
    episode: Episode, given: GivenAttempt, id: str, now: datetime, recorded_by: str | None = None
) -> Episode:
    """An action and its verdict, as one write."""
    if _repeats(episode.decisions, id, given, "Decision"):
        return episode
    verdict = Outcome(
        id=WORKED,
        metric=WORKED,
        value=given.worked,
        success=given.worked,
        time=given.time or now,
        after=len(episode.decisions) + 1,
        version=episode.version + 1,
        recorded_by=recorded_by,
        write_hash=given.write_hash(),
    )
    return _with_step(
        episode,
        given,
        now,
        id=id,
        text=given.action,
        decision_type=ACTION,
        outcomes=(verdict,),
        recorded_by=recorded_by,
    )


def rule_out(
    episode: Episode,
    given: GivenRuleOut,
    cause: str,
    id: str,
    now: datetime,
    recorded_by: str | None = None,
) -> Episode:
    """`cause` is the given one in the scene's spelling."""
    if _repeats(episode.decisions, id, given, "Decision"):
        return episode
    return _with_step(
        episode,
        given,
        now,
        id=id,
        text=given.text,
        decision_type=RULE_OUT,
        rules_out=cause,
        recorded_by=recorded_by,
    )


def retract(
    episode: Episode, given: GivenRetraction, id: str, now: datetime, recorded_by: str | None = None
) -> Episode:
    """A step that has been retracted already stays so, and nothing is added."""
    if _repeats(episode.decisions, id, given, "Decision"):
        return episode
    position = position_of(episode, given.decision_id)
    if position == 0:
        raise InvalidInputError(
            "An episode's opening cannot be retracted. Correct a condition with a check."
        )
    if episode.decisions[position].retracts:
        raise InvalidInputError(
            f"Decision {given.decision_id!r} is a retraction, which cannot be retracted. "
            "Record the step that it cancelled again."
        )
    if episode.decisions[position].retracted:
        return episode
    appended = _with_step(
        episode,
        given,
        now,
        id=id,
        text=given.text,
        decision_type=RETRACTION,
        retracts=given.decision_id,
        recorded_by=recorded_by,
    )
    return appended.with_added_conditions().with_known_conditions()


def _with_step(episode: Episode, given: GivenStep, now: datetime, **fields: Any) -> Episode:
    """`fields` are those of a `Decision`. Without `conditions`, it has those known so far."""
    known = fields.setdefault("conditions", episode.decisions[-1].conditions)
    if len(episode.decisions) >= MAX_DECISIONS or len(known) > MAX_CONDITIONS:
        raise InvalidInputError(
            f"An episode holds at most {MAX_DECISIONS:,} decisions "
            f"and {MAX_CONDITIONS:,} conditions. Start a new one."
        )
    decision = Decision(
        time=given.time or now,
        agent=given.agent or episode.agent,
        evidence=given.evidence,
        write_hash=given.write_hash(),
        **fields,
    )
    return revised(episode, decisions=(*episode.decisions, decision))


def observe(
    episode: Episode,
    decision_id: str,
    given: GivenOutcome,
    id: str,
    now: datetime,
    recorded_by: str | None = None,
) -> Episode:
    position = position_of(episode, decision_id)
    decision = episode.decisions[position]
    if _repeats(decision.outcomes, id, given, "Outcome"):
        return episode
    outcome = Outcome(
        id=id,
        metric=given.metric,
        value=given.value,
        unit=given.unit,
        success=given.success,
        impact=given.impact,
        time=given.time or now,
        after=len(episode.decisions),
        version=episode.version + 1,
        recorded_by=recorded_by,
        write_hash=given.write_hash(),
    )
    return revised(_with_outcomes(episode, position, (*decision.outcomes, outcome)))


def reflected(episode: Episode, position: int, reflections: tuple[Reflection, ...]) -> Episode:
    """With these reflections on the latest outcome of the decision at `position`."""
    *earlier, latest = episode.decisions[position].outcomes
    latest = latest.model_copy(update={"reflections": reflections})
    return _with_outcomes(episode, position, (*earlier, latest))


def _with_outcomes(episode: Episode, position: int, outcomes: tuple[Outcome, ...]) -> Episode:
    decisions = list(episode.decisions)
    decisions[position] = decisions[position].model_copy(update={"outcomes": outcomes})
    return episode.model_copy(update={"decisions": tuple(decisions)})


def propose(episode: Episode, given: GivenFinding, now: datetime) -> Episode:
    if _repeats_finding(episode.proposals, given, "Proposal"):
        return episode
    proposal = _finding(episode, given, episode.agent, now)
    proposal = proposal.model_copy(update={"late": episode.cause is not None})
    return revised(episode, proposals=(*episode.proposals, proposal))


def resolve(
    episode: Episode,
    given: GivenFinding,
    curation: Curation,
    actor: str,
    now: datetime,
    blank: Collection[str] = (),
    clear: Collection[str] = (),
) -> Episode:
    """Confirms the cause, and with it the trajectory as it now stands.

    `blank` names those of `ABOUT_THE_CAUSE` that were given as blank text. A new cause clears them.
    Those in `clear` are cleared whatever the cause.
    """
    # A late retry must not undo a reopening.
    earlier = tuple(episode.all_confirmations) if given.id else episode.confirmations
    is_repeat = _repeats_finding(earlier, given, "Confirmation")
    # With an id it is a retry. Without one, it is how a curator confirms the steps added since.
    has_work = trust.has_late_steps(episode) or any(getattr(episode, name) for name in clear)
    if is_repeat and (given.id or not has_work):
        return episode
    cause = curation.canonical(episode.scene, given.cause)
    finding = _finding(episode, given, actor, now)
    fields = _confirmed_fields(episode, given, cause, finding, curation)
    if cause != episode.cause:
        fields.update(dict.fromkeys(blank, None))
    fields.update(dict.fromkeys(clear, None))
    resolved = revised(episode, **fields)
    if episode.cause and is_respelling(episode.cause, cause):
        # Whoever mends a typo has not reviewed the steps that were added since.
        return resolved
    return trust.all_confirmed(resolved)


def _confirmed_fields(
    episode: Episode, given: Case | GivenFinding, cause: str, finding: Finding, curation: Curation
) -> dict[str, Any]:
    """A detail or action that is not given is kept. A replaced one stays in `confirmations`.

    A component and contributing causes are kept only with their cause.
    """
    history = confirmations_so_far(episode)
    is_correction = episode.cause not in (None, cause)
    is_another_cause = is_correction and not is_respelling(episode.cause or "", cause)
    gives_also = isinstance(given, GivenFinding) and given.also is not None
    if history and not gives_also and not is_another_cause:
        finding = finding.model_copy(update={"also": history[-1].also})
    return {
        "cause": cause,
        "also": contributing(episode.scene, cause, finding.also, curation),
        "component": given.component or (None if is_another_cause else episode.component),
        "detail": given.detail or episode.detail,
        "action": given.action or episode.action,
        "confirmations": (*history, finding),
        "reflections": () if is_correction else episode.reflections,
    }


def confirmations_so_far(episode: Episode) -> tuple[Finding, ...]:
    """The last one holds the component, detail and action as they now stand."""
    if not episode.confirmations:
        return ()
    *earlier, last = episode.confirmations
    as_it_stands = {name: getattr(episode, name) for name in ABOUT_THE_CAUSE}
    return (*earlier, last.model_copy(update=as_it_stands))


def contributing(
    scene: str, cause: str, wordings: Iterable[str], curation: Curation
) -> tuple[str, ...]:
    """Each once and by its present name. The main cause is not among them."""
    names: dict[str, str] = {}
    for wording in wordings:
        name = curation.canonical(scene, wording)
        names.setdefault(name_key(name), name)
    return tuple(name for key, name in names.items() if key != name_key(cause))


def with_aliases(episode: Episode, curation: Curation) -> Episode:
    if episode.cause is None:
        return episode
    cause = curation.canonical(episode.scene, episode.cause)
    also = episode.also and contributing(episode.scene, cause, episode.also, curation)
    if (cause, also) == (episode.cause, episode.also):
        return episode
    return episode.model_copy(update={"cause": cause, "also": also})


def refuse_if_merged(episode: Episode) -> None:
    if episode.duplicate_of:
        raise ConflictError(
            f"Episode {episode.id!r} was merged into {episode.duplicate_of!r}. Use that one."
        )


def position_of(episode: Episode, decision_id: str) -> int:
    for position, decision in enumerate(episode.decisions):
        if decision.id == decision_id:
            return position
    raise NotFoundError(f"There is no decision {decision_id!r}.")


def revised(episode: Episode, **fields: Any) -> Episode:
    return episode.model_copy(update={**fields, "version": episode.version + 1})


def conflict(kind: str, id: str) -> ConflictError:
    return ConflictError(f"{kind} {id!r} already exists with different content. Use another id.")


def _repeats(
    earlier: Iterable[Decision | Outcome | Finding], id: str, given: Given, kind: str
) -> bool:
    twin = next((item for item in earlier if item.id == id), None)
    if twin is not None and twin.write_hash != given.write_hash():
        raise conflict(kind, id)
    return twin is not None


def _repeats_finding(earlier: tuple[Finding, ...], given: GivenFinding, kind: str) -> bool:
    if given.id is None:
        return bool(earlier) and earlier[-1].write_hash == given.write_hash()
    return _repeats(earlier, given.id, given, kind)


def _finding(episode: Episode, given: GivenFinding, by: str | None, now: datetime) -> Finding:
    return Finding(
        id=given.id,
        cause=given.cause,
        also=given.also or (),
        component=given.component,
        detail=given.detail,
        action=given.action,
        by=given.by or by,
        time=given.time or now,
        after=len(episode.decisions),
        write_hash=given.write_hash(),
    )
