"""What was read in a step's telemetry, in a line."""

from casegraph.graph_model.models import Decision


def reading_in_words(step: Decision) -> str:
    """Its conditions are only counted. Its strongest signals are among the step's evidence."""
    telemetry = step.telemetry
    assert telemetry
    kinds = dict.fromkeys(kind for window in telemetry.windows for kind in window.kinds)
    parts = [f"read in {', '.join(kinds)}"] if kinds else []
    if telemetry.clear_signals:
        parts.append(f"onset {telemetry.onset:%Y-%m-%d %H:%M:%S} UTC")
    else:
        parts.append("nothing stands out")
    parts.append(f"components: {len(telemetry.traits):,}")
    parts.append(f"conditions: {len(telemetry.conditions):,}")
    return "; ".join(parts)
