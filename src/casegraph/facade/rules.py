"""`memory.rules`: the shared rule set, its versions, and this process's Python rules."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from casegraph.core.validation import Model, checked
from casegraph.core.values import Clock
from casegraph.errors import BadRulesError, InvalidInputError, NotFoundError
from casegraph.graph_model.curation import read_curation
from casegraph.index import browsing
from casegraph.recall.recaller import Recaller
from casegraph.recording.draft import Draft
from casegraph.recording.recorder import Recorder
from casegraph.recording.writer import Writer
from casegraph.reflection_rules.backtest import Backtest, backtest
from casegraph.reflection_rules.definition import Rule, State
from casegraph.reflection_rules.engine import Function, from_function
from casegraph.reflection_rules.loading import RuleSource, built_in, failed_examples, load_rules
from casegraph.reflection_rules.rule_set import (
    COUNTS_KEY,
    RULES_KEY,
    RuleSet,
    parse_rules,
    read_counts,
    rules_body,
    runnable_rules,
    version_key,
)
from casegraph.reflection_rules.variables import Event
from casegraph.stores.store import Wanted

F = TypeVar("F", bound=Function)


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
        entries = self._writer.store.read(
            self._writer.tenant, Wanted(entries=[RULES_KEY, COUNTS_KEY])
        ).entries
        shared, counts = parse_rules(rules_body(entries)), read_counts(entries)
        known = {id: ("built-in", rule) for id, rule in built_in().items()}
        known |= {id: ("python", each.rule) for id, each in self._recorder.functions.items()}
        known |= {rule.id: ("applied", rule) for rule in shared.rules}
        elsewhere = sorted(counts.keys() - known.keys() - set(shared.ever_applied))
        known |= {
            id: ("python, in another process", Rule(id=id, version=counts[id][0]))
            for id in elsewhere
        }
        found = []
        for id, (source, rule) in known.items():
            _, *results = counts[id] if counts.get(id, [0])[0] == rule.version else [0] * 5
            tally = dict(
                events=sum(results), fired=results[0], skipped=results[2], failed=results[3]
            )
            about = dict(
                version=rule.version,
                state=None if id in elsewhere else rule.state,
                description=rule.description,
            )
            found.append(checked(RuleStatus, {"id": id, "source": source} | about | tally))
        return found

    def apply(self, source: RuleSource, *, replace: bool = False) -> RuleSet:
        """Check and test rules, then put them in force in every process. With `replace`, other applied rules go."""
        loaded = load_rules(source)
        if problems := [problem for each in loaded for problem in failed_examples(each)]:
            raise BadRulesError(problems)
        return self._commit(
            lambda current, _: (current.with_rules(loaded, replace=replace), current.version)
        )

    def rollback(self, to: int | None = None) -> RuleSet:
        """Bring back the set before this one, or version `to`, as a new version."""
        target = self.current().previous if to is None else to
        if target is None:
            raise NotFoundError("There is no earlier rule set to go back to.")

        def change(current: RuleSet, draft: Draft) -> tuple[tuple[Rule, ...], int | None]:
            if target != 0 and version_key(target) not in draft.snapshot.entries:
                raise NotFoundError(
                    f"There is no rule set {target}. The versions are 0 to {current.version}."
                )
            earlier = parse_rules(
                draft.snapshot.entries[version_key(target)].body if target else "{}"
            )
            return earlier.rules, earlier.previous

        return self._commit(change, version_key(target))

    def current(self) -> RuleSet:
        """The applied rules, and the version of their set."""
        return parse_rules(self._body())

    def history(self) -> Sequence[RuleSet]:
        """Every version of the set, oldest first."""
        keys = [version_key(version + 1) for version in range(self.current().version)]
        entries = self._writer.store.read(self._writer.tenant, Wanted(entries=keys)).entries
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
        fields = dict(
            id=id, on=on, version=version, scenes=scenes, tag_type=tag_type, suggestion=suggestion
        )
        rule = checked(Rule, fields | dict(severity=severity, state=state))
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
    ) -> Backtest:
        """Replay the stored history through these rules, or else through those in force. Nothing is written."""
        current = against or self.current()
        active = [*runnable_rules(current.model_dump_json()), *self._recorder.functions.values()]
        trial = active if source is None else [each.runnable for each in load_rules(source)]
        view = self._recaller.index.existing(scene)
        return backtest(
            browsing.everything(view),
            trial,
            active,
            read_curation(view.entries),
            self._recaller.failed_precedents,
        )

    def _body(self) -> str:
        return rules_body(
            self._writer.store.read(self._writer.tenant, Wanted(entries=[RULES_KEY])).entries
        )

    def _commit(
        self, change: Callable[[RuleSet, Draft], tuple[tuple[Rule, ...], int | None]], *keys: str
    ) -> RuleSet:
        def apply(draft: Draft) -> RuleSet:
            current = parse_rules(rules_body(draft.snapshot.entries))
            rules, previous = change(current, draft)
            if rules == current.rules:
                return current
            new = current.followed_by(rules, previous, self._clock(), self._recorder.actor())
            for key in (RULES_KEY, version_key(new.version)):
                draft.set(key, new.model_dump_json(exclude_defaults=True))
            return new

        return self._writer.write(Wanted(entries=[RULES_KEY, *keys]), apply)
