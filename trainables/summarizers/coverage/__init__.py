"""The coverage model: predict what the reference will say, and pick the sentences that cover it best.

Start at `model.py`. A document goes through `inputs.py` (with `priors.py` and `neighbours.py`) and
`network.py` to a forecast of its reference, from which `decoder.py` (with `search.py`) makes a summary.
"""
