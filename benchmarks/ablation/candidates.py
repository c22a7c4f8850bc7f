"""The coverage model's best summaries of a document, for a second stage or a loss to choose among."""

import numpy as np

from trainables.length import Length
from trainables.summarizers.coverage.decoder import Decoder, Forecast

_NEWCOMERS = 8  # sentences that may join the best summary
_KEPT = 16


def candidates(forecast: Forecast) -> list[np.ndarray]:
    """The decoder's summary, then the best of those that add, drop or swap one sentence."""
    decoder = Decoder()
    best = decoder.decode(forecast, Length())
    others = np.setdiff1d(forecast.distinct, best)
    newcomers = others[np.argsort(-forecast.affinity[others])[:_NEWCOMERS]]
    shorter = [np.delete(best, place) for place in range(len(best))]
    changed = [np.sort(np.append(kept, new)) for kept in (best, *shorter) for new in newcomers]
    changed += [kept for kept in shorter if len(kept)]
    values = np.zeros(len(changed))
    for size in {len(summary) for summary in changed}:
        alike = [index for index, summary in enumerate(changed) if len(summary) == size]
        values[alike] = decoder.values(forecast, np.stack([changed[index] for index in alike]))
    return [best, *(changed[index] for index in np.argsort(-values)[: _KEPT - 1])]
