import numpy as np
import pytest
from scipy.stats import multivariate_t

from casegraph.learning.fitting.joint_numbers import fit_joint_numbers
from casegraph.learning.fitting.moments import moments_by_cause


def fitted(numbers, labels):
    moments = moments_by_cause(numbers, labels, np.eye(labels.max() + 1)[labels])
    return fit_joint_numbers(numbers, labels, moments, most_of_a_cause=32)


@pytest.mark.parametrize("seed", range(5))
def test_one_number_more_adds_its_density_given_the_others(seed):
    chance = np.random.default_rng(seed)
    labels = np.arange(90) % 3
    numbers = chance.normal(size=(90, 6)) @ chance.normal(size=(6, 6)) + labels[:, None]
    numbers[chance.random(numbers.shape) < 0.1] = np.nan
    joint = fitted(numbers, labels)
    whole = chance.normal(size=6)
    part = np.where(np.arange(6) < seed, whole, np.nan)
    more = np.where(np.arange(6) <= seed, whole, np.nan)

    added = joint.log_density_of(np.array([seed]), whole[[seed]], given=part)[0]

    difference = joint.log_density(more) - joint.log_density(part)
    assert added - added[0] == pytest.approx(difference - difference[0], abs=1e-3)


def test_the_density_is_a_multivariate_t():
    chance = np.random.default_rng(0)
    labels = np.arange(60) % 2
    joint = fitted(chance.normal(size=(60, 3)) @ chance.normal(size=(3, 3)), labels)
    numbers = chance.normal(size=3)
    expected = []
    for cause in (0, 1):
        own = joint.residuals[cause].T @ joint.residuals[cause]
        correlations = own + joint.pooled_share[cause] * joint.pooled
        np.fill_diagonal(correlations, 1)
        shape = correlations * np.outer(joint.spread[cause], joint.spread[cause])
        density = multivariate_t(joint.centre[cause], shape, df=12)
        expected.append(density.logpdf(numbers[joint.columns]))
    assert np.diff(joint.log_density(numbers)) == pytest.approx(np.diff(expected), abs=1e-3)


def test_copies_and_constants_keep_a_finite_density():
    one = np.random.default_rng(0).normal(size=(4000, 1))
    joint = fitted(np.hstack([np.tile(one, 30), np.zeros((4000, 2))]), np.arange(4000) % 2)
    assert np.isfinite(joint.log_density(np.arange(32.0))).all()
