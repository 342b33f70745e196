"""Say in words whether a new model beats the one that it would replace."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

FEWEST_PATIENTS = 6
"""With fewer, even a gain in every one of them could well be chance."""
OWN_OUTLINES_DICE = 0.97
"""No model comes this near to independent outlines, on which two experts reach about 0.9."""
NEGLIGIBLE_DICE = 0.005


def verdict(patients: Sequence[str], new: Sequence[float], old: Sequence[float], baseline: str) -> str:
    """`new` and `old` are Dice, one a scan. A patient counts once, however many scans are his."""
    gains = np.subtract(new, old)
    by_patient = np.array([np.mean(np.compress(np.equal(patients, one), gains)) for one in set(patients)])
    count, gain = len(by_patient), by_patient.mean()
    if count < FEWEST_PATIENTS:
        return (
            f"Verdict: too few scans to tell. It takes at least {FEWEST_PATIENTS} patients that neither "
            f"model trained on, and there {'was' if count == 1 else 'were'} {count}. Keep using {baseline}."
        )
    margin = stats.t.ppf(0.975, count - 1) * stats.sem(by_patient)
    interval = f"95% interval {gain - margin:+.3f} to {gain + margin:+.3f}"
    figures = f"Over {count} patients, Dice changes by {gain:+.3f} ({interval})."
    if gain - margin > 0:
        return f"Verdict: better than {baseline}, on scans like these. {figures}"
    if np.median(old) > OWN_OUTLINES_DICE:
        return (
            f"Verdict: these scans cannot tell. Most of their labels are nearly the outlines that {baseline} "
            f"draws, so they favour it. {figures} Score both models on outlines drawn without it."
        )
    if gain + margin < 0:
        return f"Verdict: worse than {baseline}. {figures} Keep using {baseline}."
    advice = (
        ": any difference is too small to matter"
        if abs(gain) + margin < NEGLIGIBLE_DICE
        else ", or add scans"
    )
    return f"Verdict: too few scans to tell. {figures} Keep using {baseline}{advice}."
