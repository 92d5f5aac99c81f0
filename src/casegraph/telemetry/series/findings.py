"""Signals, traits and conditions from series."""

import warnings

import numpy as np

from casegraph.graph_model.signals import Signal
from casegraph.telemetry.components import component_of
from casegraph.telemetry.window import Found, Series


def found_in_series(series: Series, onset_us: int) -> Found:
    before = series.values[:, series.times < onset_us]
    after = series.values[:, series.times >= onset_us]
    with warnings.catch_warnings(action="ignore"):
        normal = np.nanmedian(before, axis=1)
        scale = np.maximum(np.nanstd(before, axis=1), 0.01 * np.abs(normal) + 1e-9)
        shifts = np.nan_to_num((np.nanmean(after, axis=1) - normal) / scale).clip(-1e3, 1e3)
    found = Found()
    for name, shift in zip(series.names[:1000], shifts.tolist(), strict=False):
        component = component_of(name.rpartition(".")[0]) or None
        strength = float(np.log1p(abs(shift)))
        found.conditions[f"{name} shift"] = round(float(np.arcsinh(shift)), 2)
        if component:
            traits = found.traits.setdefault(component, {})
            traits["series.strongest"] = max(strength, traits.get("series.strongest", 0))
        if strength >= 2:
            text = f"{name} {'rose' if shift > 0 else 'fell'}"
            found.signals.append(
                Signal(
                    source="series", component=component, name=name, text=text, strength=strength
                )
            )
    return found
