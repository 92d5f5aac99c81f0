"""How each write changes an episode. These are pure functions; a repeated write returns the episode it was given."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from casegraph.core.values import MAX_CONDITIONS, MAX_DECISIONS
from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.graph_model import trust
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.inputs import Case, Given, GivenDecision, GivenFinding, GivenOutcome
from casegraph.graph_model.models import OPENING, Decision, Episode, Finding, Outcome, Reflection

IMPORTER = "import"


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
        recorded_by=recorded_by,
        confirmed=case.cause is not None,
    )
    return Episode(
        id=id,
        scene=case.scene,
        time=time,
        owner=case.owner,
        agent=case.agent,
        cause=case.cause,
        detail=case.detail,
        action=case.action,
        url=case.url,
        metadata=case.metadata,
        decisions=(opening,),
        confirmations=(Finding(cause=case.cause, by=IMPORTER, time=time, after=1),)
        if case.cause
        else (),
        write_hash=write_hash,
    )


def update_case(
    episode: Episode, case: Case, curation: Curation, write_hash: str, now: datetime
) -> Episode:
    """Replace the fields and conditions that `case` gives, and keep the rest of the trajectory."""
    given = {name: getattr(case, name) for name in case.model_fields_set - {"id"}}
    given |= {
        "conditions": episode.conditions | case.conditions,
        "metadata": episode.metadata | case.metadata,
    }
    imported = [finding.cause for finding in episode.confirmations if finding.write_hash is None]
    if case.cause:
        given["cause"] = curation.canonical(given.get("scene", episode.scene), case.cause)
    if given.get("cause") != episode.cause and [case.cause] == imported[-1:]:
        # The row still holds the cause that someone has since corrected, and the correction stands.
        given = {name: given[name] for name in given.keys() - {"cause", "detail", "action"}}
    opening = {
        name: given[name]
        for name in given.keys() & {"text", "conditions", "evidence", "time", "agent"}
    }
    first, *later = episode.with_added_conditions().decisions
    decisions = (first.model_copy(update=opening), *later)
    fields = {name: given[name] for name in given.keys() - {"text", "conditions", "evidence"}}
    if case.cause and fields.get("cause", episode.cause) != episode.cause:
        finding = Finding(cause=case.cause, by=IMPORTER, time=now, after=len(decisions))
        fields |= _confirmed(episode, case, fields["cause"], finding)
    updated = revised(episode, decisions=decisions, write_hash=write_hash, **fields)
    if updated.cause and not episode.cause:
        # Only a first cause confirms steps. A file that corrects one knows nothing of later steps.
        updated = trust.all_confirmed(updated)
    return updated.with_known_conditions()


def decide(
    episode: Episode, given: GivenDecision, id: str, now: datetime, recorded_by: str | None = None
) -> Episode:
    if _repeats(episode.decisions, id, given, "Decision"):
        return episode
    known = episode.decisions[-1].conditions | given.conditions
    if len(episode.decisions) >= MAX_DECISIONS or len(known) > MAX_CONDITIONS:
        raise InvalidInputError(
            f"An episode holds at most {MAX_DECISIONS:,} decisions and {MAX_CONDITIONS:,} conditions. Start a new one."
        )
    decision = Decision(
        id=id,
        text=given.text,
        decision_type=given.decision_type,
        time=given.time or now,
        agent=given.agent or episode.agent,
        conditions=known,
        added=tuple(given.conditions),
        expected=given.expected,
        evidence=given.evidence,
        recorded_by=recorded_by,
        write_hash=given.write_hash(),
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
    fields = dict(given) | {"id": id, "time": given.time or now, "write_hash": given.write_hash()}
    outcome = Outcome(
        **fields, after=len(episode.decisions), version=episode.version + 1, recorded_by=recorded_by
    )
    return revised(_with_outcomes(episode, position, (*decision.outcomes, outcome)))


def reflected(episode: Episode, position: int, reflections: tuple[Reflection, ...]) -> Episode:
    """With these reflections on the latest outcome of the decision at `position`."""
    *earlier, latest = episode.decisions[position].outcomes
    return _with_outcomes(
        episode, position, (*earlier, latest.model_copy(update={"reflections": reflections}))
    )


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
    episode: Episode, given: GivenFinding, curation: Curation, actor: str, now: datetime
) -> Episode:
    """Confirms the cause, and with it the trajectory as it now stands."""
    is_repeat = _repeats_finding(episode.confirmations, given, "Confirmation")
    # With an id it is a retry. Without one, it is how a curator confirms the steps added since.
    if is_repeat and (given.id or not trust.has_late_steps(episode)):
        return episode
    cause = curation.canonical(episode.scene, given.cause)
    fields = _confirmed(episode, given, cause, _finding(episode, given, actor, now))
    return trust.all_confirmed(revised(episode, **fields))


def _confirmed(
    episode: Episode, given: Case | GivenFinding, cause: str, finding: Finding
) -> dict[str, Any]:
    """A detail or action that is not given is kept. One that is replaced stays in `confirmations`."""
    stands = episode.cause in (None, cause)
    history = list(episode.confirmations)
    if history:
        history[-1] = history[-1].model_copy(
            update={"detail": episode.detail, "action": episode.action}
        )
    return {
        "cause": cause,
        "detail": given.detail or episode.detail,
        "action": given.action or episode.action,
        "confirmations": (*history, finding),
        "reflections": episode.reflections if stands else (),
    }


def with_aliases(episode: Episode, curation: Curation) -> Episode:
    cause = episode.cause and curation.canonical(episode.scene, episode.cause)
    return episode if cause == episode.cause else episode.model_copy(update={"cause": cause})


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
    fields = dict(given) | {"by": given.by or by, "time": given.time or now}
    return Finding(**fields, after=len(episode.decisions), write_hash=given.write_hash())
