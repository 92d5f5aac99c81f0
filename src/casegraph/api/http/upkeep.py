"""Routes for causes, actions, costs, rules, tiers, jobs, erasure and the export."""

from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice

from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from casegraph.api.forms import SceneCosts
from casegraph.api.http.bodies import REQUIRED, Form, Row, form
from casegraph.api.http.routing import Count, Routes, Who, admitting, on_tenant_thread
from casegraph.curation.wordings import Merge
from casegraph.facade.actions import Actions, KnownAction
from casegraph.facade.causes import Causes, KnownCause
from casegraph.facade.costs import Costs
from casegraph.facade.rules import Rules, RuleStatus
from casegraph.facade.tiers import Stats, Tiers
from casegraph.jobs.leases import JobState
from casegraph.jobs.runner import JobStatus, Runner
from casegraph.memory import Memory
from casegraph.reflection_rules.backtest import Backtest
from casegraph.reflection_rules.rule_set import RuleSet
from casegraph.upkeep.receipts import Receipt
from casegraph.upkeep.verification import Verification

route = Routes("upkeep")

_EXPORT_BATCH = 100
"""Lines made in one trip to a thread. By judgement: few trips, and little held in memory."""

_OPTIONAL_SCENE = (str | None, None)
_NAMES = (list[str], REQUIRED)
_Merge = form("MergeCauses", Causes.merge, scene=_OPTIONAL_SCENE, wordings=_NAMES)
_MergeActions = form("MergeActions", Actions.merge, scene=_OPTIONAL_SCENE, wordings=_NAMES)
_SplitActions = form("SplitActions", Actions.split, scene=_OPTIONAL_SCENE, wordings=_NAMES)
_SetCosts = form("SetCosts", Costs.set, scene=_OPTIONAL_SCENE)
_Ignore = form("Ignore", Memory.ignore_conditions, scene=_OPTIONAL_SCENE, names=_NAMES)
_Restore = form("Restore", Tiers.restore, ids=(list[str], []))
_Unpin = form("Unpin", Tiers.unpin, ids=(list[str], []))
_Erase = form("Erase", Memory.erase)
_Rollback = form("Rollback", Rules.rollback)


class ApplyRules(Form):
    rules: list[Row]
    replace: bool = False


class TryRules(Form):
    rules: list[Row] | None = None
    scene: str | None = None


@route("GET", "/causes", "reader")
def list_causes(who: Who, scene: str | None = None) -> Sequence[KnownCause]:
    """The confirmed causes."""
    return who.memory.causes.list(scene)


@route("GET", "/causes/suggestions", "reader")
def suggest_merges(who: Who, scene: str | None = None) -> Sequence[Merge]:
    """Wordings that look like one cause."""
    return who.memory.causes.suggest(scene)


@route("POST", "/causes/merge", "curator")
def merge_causes(who: Who, body: _Merge) -> Count:
    """Make wordings aliases of one cause."""
    return Count(count=who.memory.causes.merge(body.scene, body.wordings, body.into))


@route("GET", "/actions", "reader")
def list_actions(who: Who, scene: str | None = None) -> Sequence[KnownAction]:
    """The fixes in confirmed episodes, and how each has fared."""
    return who.memory.actions.list(scene)


@route("GET", "/actions/suggestions", "reader")
def suggest_action_merges(who: Who, scene: str | None = None) -> Sequence[Merge]:
    """Wordings that look like one action."""
    return who.memory.actions.suggest(scene)


@route("POST", "/actions/merge", "curator")
def merge_actions(who: Who, body: _MergeActions) -> KnownAction:
    """Count wordings as one action."""
    return who.memory.actions.merge(body.scene, body.wordings, body.into)


@route("POST", "/actions/split", "curator")
def split_actions(who: Who, body: _SplitActions) -> Sequence[KnownAction]:
    """Make each wording an action of its own."""
    return who.memory.actions.split(body.scene, body.wordings)


@route("GET", "/costs", "reader")
def get_costs(who: Who, scene: str | None = None) -> SceneCosts:
    """A scene's stored costs of checks and fixes."""
    return SceneCosts(costs=who.memory.costs.get(scene))


@route("POST", "/costs", "curator")
def set_costs(who: Who, body: _SetCosts) -> SceneCosts:
    """Store costs beside the others. Null removes one, and "inf" means never."""
    return SceneCosts(costs=who.memory.costs.set(body.scene, body.costs))


@route("POST", "/conditions/ignore", "curator")
def ignore_conditions(who: Who, body: _Ignore) -> Sequence[str]:
    """Keep conditions out of a scene's scores and learning."""
    return who.memory.ignore_conditions(body.scene, body.names, undo=body.undo)


@route("GET", "/rules", "reader")
def list_rules(who: Who) -> Sequence[RuleStatus]:
    """Each rule, with its counts."""
    return who.memory.rules.list()


@route("GET", "/rules/history", "reader")
def rule_history(who: Who) -> Sequence[RuleSet]:
    """Every version of the rule set."""
    return who.memory.rules.history()


@route("POST", "/rules", "curator")
def apply_rules(who: Who, body: ApplyRules) -> RuleSet:
    """Check and test rules, then put them in force."""
    return who.memory.rules.apply(body.rules, replace=body.replace)


@route("POST", "/rules/rollback", "curator")
def rollback_rules(who: Who, body: _Rollback) -> RuleSet:
    """Bring back an earlier rule set."""
    return who.memory.rules.rollback(body.to)


@route("POST", "/rules/backtest", "curator")
def backtest_rules(who: Who, body: TryRules) -> Backtest:
    """Replay the history through rules. Nothing is written."""
    return who.memory.rules.backtest(body.rules, scene=body.scene)


@route("GET", "/stats", "reader")
def stats(who: Who) -> Stats:
    """How much each tier holds."""
    return who.memory.tiers.stats()


@route("POST", "/restore", "curator")
def restore(who: Who, body: _Restore) -> Count:
    """Bring cold episodes back to the hot store."""
    return Count(count=who.memory.tiers.restore(**body.given()))


@route("POST", "/unpin", "curator")
def unpin(who: Who, body: _Unpin) -> Stats:
    """Let episodes go cold again."""
    who.memory.tiers.unpin(**body.given())
    return who.memory.tiers.stats()


@route("GET", "/jobs", "reader")
def list_jobs(who: Who) -> list[JobStatus]:
    """Each job, with its last result."""
    return Runner(who.memory).statuses()


@route("POST", "/jobs/{name}", "curator")
def run_job(who: Who, name: str) -> JobState:
    """Run a job now, such as rebalance."""
    return Runner(who.memory).once(name)


@route("POST", "/verify", "curator")
def verify(who: Who) -> Verification:
    """Check every episode, file, fact and erasure."""
    return who.memory.verify()


@route("POST", "/erase", "curator")
def erase(who: Who, body: _Erase) -> Receipt:
    """Erase an episode, an owner, or all of the tenant."""
    return who.memory.erase(**body.given())


@route.router.get(
    "/export",
    operation_id="export",
    dependencies=[admitting("reader", ["scene"])],
    openapi_extra={"x-role": "reader"},
)
async def export(who: Who, scene: str | None = None) -> StreamingResponse:
    """Every episode, as JSON Lines. Role: reader."""
    rows = await on_tenant_thread(who, lambda: who.memory.export(scene=scene))
    return await streamed(who, rows)


async def streamed(who: Who, rows: Iterator[Row]) -> StreamingResponse:
    # The first line is read now, so that an error can still set the status.
    first_line = await on_tenant_thread(who, lambda: _json_lines(rows, 1))

    async def chunks() -> AsyncIterator[bytes]:
        chunk = first_line
        while chunk:
            yield chunk
            chunk = await on_tenant_thread(who, lambda: _json_lines(rows, _EXPORT_BATCH))

    return StreamingResponse(chunks(), media_type="application/x-ndjson")


def _json_lines(rows: Iterator[Row], most: int) -> bytes:
    return b"".join(to_json(row) + b"\n" for row in islice(rows, most))
