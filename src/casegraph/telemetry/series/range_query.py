"""The JSON that Prometheus's `/api/v1/query_range` answers with."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from casegraph.errors import InvalidInputError
from casegraph.telemetry.series.columns import epoch_times
from casegraph.telemetry.series.limits import check_points, check_series
from casegraph.telemetry.series.names import distinct_names, name_from_labels
from casegraph.telemetry.series.samples import Samples

_MALFORMED = (
    'each result needs "metric", an object of labels, and "values", a list of [time, "number"]. '
    "Pass Prometheus's answer to /api/v1/query_range as it is."
)


def is_answer(parsed: Any) -> bool:
    """Whether it is a whole answer, the `data` of one, or one of its results."""
    if not isinstance(parsed, Mapping):
        return False
    is_result = isinstance(parsed.get("metric"), Mapping)
    is_whole = isinstance(parsed.get("status"), str) or isinstance(parsed.get("data"), Mapping)
    return is_result or is_whole or "resultType" in parsed


def samples_in_answer(answer: Mapping[str, Any], default_metric: str) -> Samples:
    """`default_metric` names results that have no name, as those of `rate(...)` have none."""
    results = _results(answer)
    check_series(len(results))
    try:
        names = [_name(result["metric"], default_metric) for result in results]
        lengths = [len(result["values"]) for result in results]
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInputError(_MALFORMED) from error
    check_points(sum(lengths))
    try:
        times = np.array([time for result in results for time, _ in result["values"]], float)
        values = np.array([value for result in results for _, value in result["values"]], float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(f"a sample cannot be read ({error}): {_MALFORMED}") from error
    if times.ndim > 1 or values.ndim > 1:
        raise InvalidInputError(_MALFORMED)
    rows = np.repeat(np.arange(len(names)), lengths)
    return Samples(distinct_names(names), rows, epoch_times(times), values)


def _results(answer: Mapping[str, Any]) -> list[Any]:
    if "metric" in answer:
        return [answer]
    if answer.get("status") == "error":
        raise InvalidInputError(
            f"Prometheus answered with an error: {str(answer.get('error'))[:200]}. Mend the query."
        )
    data = answer.get("data", answer)
    if not isinstance(data, Mapping) or not isinstance(data.get("result"), list):
        raise InvalidInputError(f'there is no list under "result": {_MALFORMED}')
    if data.get("resultType", "matrix") != "matrix":
        raise InvalidInputError(
            "this answers an instant query, which has no history. Ask /api/v1/query_range."
        )
    results: list[Any] = data["result"]
    return results


def _name(labels: Mapping[str, Any], default_metric: str) -> str:
    texts = {str(key): str(value) for key, value in labels.items()}
    metric = texts.pop("__name__", default_metric)
    return name_from_labels(metric, texts)
