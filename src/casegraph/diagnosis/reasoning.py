"""The way from the belief in an incident's text and conditions to that after all its steps."""

from collections.abc import Collection
from typing import NamedTuple

from casegraph.diagnosis.belief import Probabilities, after_attempts, after_findings
from casegraph.diagnosis.findings import Weighed
from casegraph.diagnosis.repairs import Repairs
from casegraph.learning.model.novelty import ABSTAINING_NOVELTY


class Reasoning(NamedTuple):
    """The attempts are given apart, so that a plan can suppose one more."""

    prior: Probabilities
    ruled_out: Collection[str]
    findings: Weighed

    @property
    def is_unfamiliar(self) -> bool:
        return self.prior.novelty >= ABSTAINING_NOVELTY

    def given(self, repairs: Repairs) -> Probabilities:
        tried = after_attempts(self.prior, repairs, self.ruled_out)
        return after_findings(tried, self.findings.log_ratios, self.findings.stated)
