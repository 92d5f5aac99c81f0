"""`memory.rules`: the shared rule set, its versions, and this process's Python rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from casegraph.core.validation import Model, checked
from casegraph.core.values import Clock
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.renames import read_renames
from casegraph.index import browsing
from casegraph.recall.recaller import Recaller
from casegraph.recording.draft import Draft
from casegraph.recording.recorder import Recorder
from casegraph.recording.writer import Writer
from casegraph.reflection_rules import rollout
from casegraph.reflection_rules.backtest import Backtest, backtest
from casegraph.reflection_rules.counts import COUNTS_KEY, RuleCounts, counts_of, read_counts
from casegraph.reflection_rules.definition import Examples, Rule, State
from casegraph.reflection_rules.engine import Function, from_function
from casegraph.reflection_rules.examples import body_with, examples_key, examples_of
from casegraph.reflection_rules.loading import (
    LoadedRule,
    RuleSource,
    built_in,
    load_and_test,
    load_rules,
)
from casegraph.reflection_rules.rule_set import (
    RULES_KEY,
    RuleSet,
    parse_rules,
    rules_body,
    runnable_rules,
    version_key,
)
from casegraph.reflection_rules.variables import Event
from casegraph.stores.store import Entry, Wanted

F = TypeVar("F", bound=Function)

_ELSEWHERE = "python, in another process"


class RuleStatus(Model):
    """The counts are over all processes, since the rule's current version."""

    id: str
    version: int
    source: str
    state: State | None = None
    description: str
    events: int
    fired: int
    skipped: int
    failed: int


class _NextSet(NamedTuple):
    rules: tuple[Rule, ...]
    previous: int | None
    """The version that rolling it back returns to."""
    trial_bases: Mapping[str, int] | None = None
    """Of the trials that go on. By default, all do."""


class Rules:
    def __init__(
        self, writer: Writer, recorder: Recorder, recaller: Recaller, clock: Clock
    ) -> None:
        self._writer = writer
        self._recorder = recorder
        self._recaller = recaller
        self._clock = clock

    def list(self) -> Sequence[RuleStatus]:
        """Each rule, with how often it has fired, been skipped and failed."""
        entries = self._read(RULES_KEY, COUNTS_KEY)
        shared = parse_rules(rules_body(entries))
        counts = read_counts(entries)
        sources = {
            "built-in": built_in().values(),
            "python": [function.rule for function in self._recorder.functions.values()],
            "applied": shared.rules,
        }
        statuses = {}
        for source, rules in sources.items():
            # A later source takes the place of an earlier one with the same id.
            for rule in rules:
                statuses[rule.id] = _status(rule, source, counts)
        once_applied = {id for id, versions in shared.ever_applied.items() if versions}
        for id in sorted(counts.keys() - statuses.keys() - once_applied):
            statuses[id] = _status(Rule(id=id, version=counts[id].version), _ELSEWHERE, counts)
        return [*statuses.values()]

    def get(self, id: str) -> Rule:
        """A built-in or applied rule as it is in force, with its examples."""
        entries = self._read(RULES_KEY, examples_key(id))
        current = parse_rules(rules_body(entries))
        rule = current.in_force().get(id)
        if rule is None:
            raise rollout.no_rule(id)
        examples = examples_of(rule, entries)
        if examples is None and current.is_built_in(id, rule.version):
            examples = built_in()[id].examples
        return rule.model_copy(update={"examples": examples or Examples()})

    def test(self, source: RuleSource) -> Sequence[Rule]:
        """Check rules and run their examples as `apply` would. Nothing is written."""
        loaded = load_and_test(source)
        self.current().with_rules(loaded, replace=False)
        return [each.rule for each in loaded]

    def apply(
        self, source: RuleSource, *, replace: bool = False, based_on: int | None = None
    ) -> RuleSet:
        """Check and test rules, then put them in force in every process.

        With `replace`, other applied rules go. `based_on` is the version of the set that was
        edited: if one of these rules has changed since, `ConflictError` is raised.
        """
        return self._put(load_and_test(source), based_on, replace=replace)

    def shadow(self, source: RuleSource, *, based_on: int | None = None) -> RuleSet:
        """Apply rules in shadow. A change to an active rule runs beside it, as `ID.trial`."""
        shadows = rollout.in_shadow(load_and_test(source), self.current())
        return self._put(shadows, based_on, begins_trials=True)

    def set_state(self, id: str, state: State, *, based_on: int | None = None) -> RuleSet:
        """Make a rule active, shadow or retired.

        A trial that is made active replaces its original, unless that has changed since the
        trial began. One that is retired goes.
        """
        state = checked(Rule, {"id": id, "state": state}).state
        if all(status.id != id for status in self.list()):
            raise rollout.no_rule(id)
        latest = self.current()
        original = rollout.tried_by(id, latest)
        if original and state == "active":
            (trial,) = load_rules(self.get(id).model_dump())
            promoted = trial.under_id(original).changed(state=state)
            seen = latest.version if based_on is None else based_on
            return self._put([promoted], seen, dropping=id)

        def change(current: RuleSet) -> _NextSet:
            if original and state == "retired":
                return _NextSet(rollout.without(current.rules, id), current.version)
            return _NextSet(rollout.with_state(current, id, state), current.version)

        return self._commit(change, based_on, watched=[id])

    def rollback(self, to: int | None = None, *, based_on: int | None = None) -> RuleSet:
        """Bring back the set before this one, or version `to`, as a new version.

        With `based_on`, it is refused if the rules have changed since that version.
        """
        target = self.current().previous if to is None else to
        if target is None:
            raise NotFoundError("There is no earlier rule set to go back to.")
        # A version never changes, so it can be read outside the lock.
        earlier = self.version(target)
        restored = _NextSet(earlier.rules, earlier.previous, earlier.trial_bases)
        return self._commit(lambda _: restored, based_on)

    def version(self, version: int) -> RuleSet:
        """The set as it was in that version."""
        if version == 0:
            return RuleSet()
        key = version_key(version)
        entries = self._read(key)
        if key not in entries:
            latest = self.current().version
            raise NotFoundError(f"There is no rule set {version}. The versions are 0 to {latest}.")
        return parse_rules(entries[key].body)

    def current(self) -> RuleSet:
        """The applied rules, and the version of their set."""
        return parse_rules(rules_body(self._read(RULES_KEY)))

    def history(self) -> Sequence[RuleSet]:
        """Every version of the set, oldest first."""
        keys = [version_key(version) for version in range(1, self.current().version + 1)]
        entries = self._read(*keys)
        return [RuleSet.model_validate_json(entries[key].body) for key in keys]

    def register(
        self,
        id: str,
        *,
        on: Event = "outcome",
        version: int = 1,
        scenes: Iterable[str] = (),
        tag_type: str | None = None,
        suggestion: str = "",
        severity: float = 0.5,
        state: State = "active",
    ) -> Callable[[F], F]:
        """A decorator that makes a function of the event's variables a rule, in this process."""
        fields = {
            "id": id,
            "on": on,
            "version": version,
            "scenes": scenes,
            "tag_type": tag_type,
            "suggestion": suggestion,
            "severity": severity,
            "state": state,
        }
        rule = checked(Rule, fields)
        if rule.id in built_in():
            raise InvalidInputError(
                f"{id!r} is a built-in rule. Choose another id, and retire that one if you wish."
            )

        def decorate(function: F) -> F:
            described = rule.model_copy(update={"description": (function.__doc__ or "").strip()})
            self._recorder.functions[rule.id] = from_function(described, function)
            return function

        return decorate

    def backtest(
        self,
        source: RuleSource | None = None,
        *,
        scene: str | None = None,
        against: RuleSet | None = None,
        latest: int | None = None,
    ) -> Backtest:
        """Replay the stored history through these rules, or else through those in force.

        With `latest`, only so many of the newest episodes are replayed. Nothing is written.
        """
        current = against or self.current()
        active = [*runnable_rules(current.model_dump_json()), *self._recorder.functions.values()]
        trial = active if source is None else [each.runnable for each in load_rules(source)]
        view = self._recaller.index.existing(scene)
        episodes: Iterable[Episode] = browsing.everything(view)
        if latest is not None:
            episodes = browsing.page(view, checked(browsing.Listing, {"limit": latest})).episodes
        return backtest(
            episodes,
            trial,
            active,
            read_curation(view.entries),
            self._recaller.failed_precedents,
            read_renames(view.entries),
        )

    def _read(self, *keys: str) -> Mapping[str, Entry]:
        return self._writer.store.read(self._writer.tenant, Wanted(entries=keys)).entries

    def _put(
        self,
        loaded: Sequence[LoadedRule],
        based_on: int | None,
        *,
        replace: bool = False,
        dropping: str = "",
        begins_trials: bool = False,
    ) -> RuleSet:
        """`dropping` is the trial that `loaded` come from."""
        ids = [each.rule.id for each in loaded]
        begun = ids if begins_trials else []

        def change(current: RuleSet) -> _NextSet:
            rollout.refuse_if_overtaken(dropping, current)
            rules = current.with_rules(loaded, replace=replace)
            going_on = {id: base for id, base in current.trial_bases.items() if id not in begun}
            return _NextSet(rollout.without(rules, dropping), current.version, going_on)

        originals = [id.removesuffix(rollout.TRIAL) for id in begun]
        watched = None if replace else [dropping, *ids, *originals]
        examples = {each.rule.id: each.rule.examples for each in loaded if each.rule.when}
        return self._commit(change, based_on, watched, examples)

    def _commit(
        self,
        change: Callable[[RuleSet], _NextSet],
        based_on: int | None,
        watched: Sequence[str] | None = None,
        examples: Mapping[str, Examples] | None = None,
    ) -> RuleSet:
        """None of the `watched` rules, by default all, may have changed since `based_on`."""
        seen = None if based_on is None else self.version(based_on)
        given_examples = examples or {}

        def apply(draft: Draft) -> RuleSet:
            current = parse_rules(rules_body(draft.snapshot.entries))
            if seen is not None:
                rollout.refuse_if_changed(seen, current, watched)
            rules, previous, known = change(current)
            bases = rollout.trial_bases(rules, current.trial_bases if known is None else known)
            for rule in rules:
                if rule.id in given_examples:
                    _keep_examples(draft, rule, given_examples[rule.id])
            if rules == current.rules and bases == current.trial_bases:
                return current
            new = current.followed_by(rules, previous, self._clock(), self._recorder.actor())
            new = new.model_copy(update={"trial_bases": bases})
            for key in (RULES_KEY, version_key(new.version)):
                draft.set(key, new.model_dump_json(exclude_defaults=True))
            return new

        keys = [RULES_KEY, *map(examples_key, given_examples)]
        return self._writer.write(Wanted(entries=keys), apply)


def _keep_examples(draft: Draft, rule: Rule, examples: Examples) -> None:
    entries = draft.snapshot.entries
    if examples != (examples_of(rule, entries) or Examples()):
        draft.set(examples_key(rule.id), body_with(rule, examples, entries))


def _status(rule: Rule, source: str, counts: Mapping[str, RuleCounts]) -> RuleStatus:
    own = counts_of(rule, counts)
    return RuleStatus(
        id=rule.id,
        version=rule.version,
        source=source,
        state=None if source == _ELSEWHERE else rule.state,
        description=rule.description,
        events=own.events,
        fired=own.fired,
        skipped=own.skipped,
        failed=own.failed,
    )
