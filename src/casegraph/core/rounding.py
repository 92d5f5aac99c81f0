"""Thresholds that read well."""

_DIGITS_OF_A_FLOAT = 17
"""They tell any two floats apart."""


def round_number_between(low: float, high: float) -> float:
    """The middle, to the fewest digits that keep it in the middle half of the gap."""
    middle = (low + high) / 2
    for digits in range(1, _DIGITS_OF_A_FLOAT + 1):
        rounded = float(f"{middle:.{digits}g}")
        if low < rounded and abs(rounded - middle) < (high - low) / 4:
            return rounded
    return float(high)
