"""Time and memory of linking clips by look: `python -m benchmarks.linking CLIPS`.

The looks are made up. Half of the clips are real, each person has five of those, and no name says anything.
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

from crossfake.faces.looks import Looks, unit
from crossfake.splits.likeness import link_by_look

WIDTHS, PER_PERSON = {"face": 768, "scene": 432}, 5


def main(count: int) -> None:
    rng, reals = np.random.default_rng(0), np.arange(count // 2)
    names = [f"clip{number}" for number in range(2 * len(reals))]
    table = {"video": names}
    for part, owners in (("face", reals // PER_PERSON), ("scene", reals)):
        shared = rng.standard_normal((len(reals), WIDTHS[part]), np.float32)[np.tile(owners, 2)]
        noise = (0.5 if part == "face" else 0.15) * rng.standard_normal(shared.shape, np.float32)
        table[part] = [row.tobytes() for row in unit(shared + noise).astype("<f2")]
    labels = np.repeat([0, 1], len(reals))
    clips = pd.DataFrame({"video": names, "source": names, "label": labels, "traced": labels == 0, "target": None})
    start = time.perf_counter()
    linked = link_by_look(clips, Looks(pd.DataFrame(table)))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{len(clips):,} clips of {len(reals) // PER_PERSON:,} people form {linked['look'].nunique():,} identities")
    print(f"{seconds:.0f} s, and {peak / (1e9 if sys.platform == 'darwin' else 1e6):.1f} GB at the peak")


if __name__ == "__main__":
    main(int(sys.argv[1]))
