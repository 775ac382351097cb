"""Link clips by how they look, where their names do not say who is in them.

- People are linked through real clips only. A fake joins the one real whose scene it has, so a donor who is in every
  fake links nothing.
- Similarity is the cosine after subtracting the dataset's mean look, since all faces are alike without that.
- Chance matches grow with the square of the number of clips. So the threshold rises with that number, and two groups
  join only if their clips are also alike on average, which keeps chance matches from forming a chain.
- Each clip is compared with the others a block at a time, and only its best match is kept.
"""

from collections.abc import Iterator
from math import log10

import numpy as np
import pandas as pd

from crossfake.datasets.clips import REAL
from crossfake.faces.looks import Looks, unit

# Each threshold holds for up to 100 clips, and rises by its second number for each tenfold of that.
SAME_PERSON = 0.6, 0.04  # of two faces
MADE_FROM = 0.88, 0.025  # of the scenes of a fake and a real, which is then its original
LIKELY_FROM = 0.3, 0.2  # most strangers reach this too, but keeping a fake beside one real joins no groups
ON_AVERAGE = 0.15  # how far under the threshold the mean similarity of two groups may be
OVERRULES = 0.5  # how much more like another real a fake's scene must be than like the one that it is named after
FACE_OVER_SCENE = 0.3  # how much better a fake's face must match than its scene, since the face may be the donor's
NEAR_TWINS = 0.85  # before the mean is subtracted. Such clips share one vote in the mean
BLOCK = 1 << 24  # similarities at a time


def threshold(kind: tuple[float, float], clips: float) -> float:
    return kind[0] + kind[1] * log10(max(1, clips / 100))


def centred(*sets: np.ndarray) -> list[np.ndarray]:
    """Unit vectors from one mean, in which a person with many clips counts about as much as anyone else."""
    sample = np.concatenate([vectors[:: len(vectors) // 1000 + 1] for vectors in sets])
    mean = np.average(sample, axis=0, weights=1 / np.maximum(1, (sample @ sample.T > NEAR_TWINS).sum(axis=1)))
    return [unit(vectors - mean.astype(np.float32)) for vectors in sets]


def nearest(queries: np.ndarray, known: np.ndarray, own: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each query's most similar row of `known`, other than the row that `own` gives for it, and that similarity."""
    best, similarity = np.zeros(len(queries), int), np.full(len(queries), -np.inf, np.float32)
    for start in range(0, len(queries) if len(known) else 0, step := max(1, BLOCK // max(1, len(known)))):
        block = slice(start, start + step)
        table = queries[block] @ known.T
        rows = np.arange(len(table))
        if own is not None:
            table[rows, own[block]] = -np.inf
        best[block] = table.argmax(axis=1)
        similarity[block] = table[rows, best[block]]
    return best, similarity


def link_by_look(clips: pd.DataFrame, looks: Looks | None) -> pd.DataFrame:
    """The clips, with the originals that were found. Clips that share a `look` or a `look_twin` show one person.

    A fake's `likely_source` is only a guess at its original. It keeps the two on one side, and names nobody.
    """
    clips = clips.assign(**{name: pd.Series(dtype="string") for name in ("look", "look_twin", "likely_source")})
    if looks is None or clips["target"].notna().all() or not (clips["label"] == REAL).any():
        return clips
    reals, fakes = clips[clips["label"] == REAL], clips[(clips["label"] != REAL) & clips["target"].isna()]
    real_faces, fake_faces = centred(looks.of(reals["video"], "face"), looks.of(fakes["video"], "face"))
    person = _merge(real_faces, reals["target"].notna().to_numpy(), threshold(SAME_PERSON, len(reals)))
    clips.loc[reals.index, "look"] = names = reals["video"].to_numpy()[person]

    real_scenes, scenes = centred(looks.of(reals["video"], "scene"), looks.of(fakes["video"], "scene"))
    original, similarity = nearest(scenes, real_scenes)
    traced = fakes["traced"].to_numpy()
    # A name can match by chance, as when both classes are numbered from one. A far better scene overrules it.
    named = pd.Series(range(len(reals)), reals["source"]).groupby(level=0).first().reindex(fakes["source"])
    by_name = np.where(named.isna(), 1, (scenes * real_scenes[named.fillna(0).to_numpy(int)]).sum(axis=1))
    found = (similarity > threshold(MADE_FROM, len(reals))) & (~traced | (by_name < similarity - OVERRULES))
    clips.loc[fakes.index[found], "source"] = reals["source"].to_numpy()[original[found]]
    clips.loc[fakes.index[found], "traced"] = True
    clips.loc[fakes.index[found], "look"] = names[original[found]]

    # The rest lack their originals. They can still show a known person, or be made from one recording.
    rest = np.flatnonzero(~traced & ~found)
    match, alike = nearest(fake_faces[rest], real_faces)
    shows = (alike > threshold(SAME_PERSON, len(reals))) & (alike > similarity[rest] + FACE_OVER_SCENE)
    clips.loc[fakes.index[rest[shows]], "look"] = names[match[shows]]
    likely = rest[~shows & (similarity[rest] > threshold(LIKELY_FROM, len(reals)))]
    clips.loc[fakes.index[likely], "likely_source"] = reals["source"].to_numpy()[original[likely]]
    twins = _merge(scenes[rest], np.zeros(len(rest), bool), threshold(MADE_FROM, len(clips)))
    clips.loc[fakes.index[rest], "look_twin"] = fakes["video"].to_numpy()[rest[twins]]
    return clips


def cluster_identities(embeddings: np.ndarray) -> np.ndarray:
    """Return a number for each face embedding, which those of one identity share."""
    (vectors,), is_named = centred(embeddings), np.zeros(len(embeddings), bool)
    groups = _merge(vectors, is_named, threshold(SAME_PERSON, len(vectors)))
    # If one identity makes up the mean, centring removes what its faces share. So the plain embeddings link too.
    for index, twin in enumerate(_merge(embeddings, is_named, NEAR_TWINS)):
        groups[groups == groups[index]] = groups[twin]
    return groups


def _merge(vectors: np.ndarray, is_named: np.ndarray, least: float) -> np.ndarray:
    """Each vector's group, as the position of one of its members. No group gets two that have names."""
    group, sums, sizes = np.arange(len(vectors)), vectors.copy(), np.ones(len(vectors))
    is_named, asking = is_named.copy(), np.flatnonzero(~is_named)

    def root(at: int) -> int:
        while group[at] != at:
            group[at] = group[group[at]]
            at = group[at]
        return at

    while len(asking):
        grown = set()
        for one, other in _candidates(sums, np.flatnonzero(sizes), asking, least):
            one, other = sorted((root(one), root(other)))
            on_average = sums[one] @ sums[other] / (sizes[one] * sizes[other])
            if one != other and on_average > least - ON_AVERAGE and not (is_named[one] and is_named[other]):
                group[other], is_named[one] = one, is_named[one] | is_named[other]
                sums[one], sizes[one], sizes[other] = sums[one] + sums[other], sizes[one] + sizes[other], 0
                grown.add(one)
        asking = np.array(sorted({root(at) for at in grown}), int)
    return np.array([root(at) for at in range(len(group))], int)


def _candidates(sums: np.ndarray, groups: np.ndarray, asking: np.ndarray, least: float) -> Iterator[tuple[int, int]]:
    """Each asking group with its best match, if that is good enough. The best come first."""
    best, similarity = nearest(unit(sums[asking]), unit(sums[groups]), np.searchsorted(groups, asking))
    order = np.argsort(-similarity, kind="stable")
    return ((asking[at], groups[best[at]]) for at in order if similarity[at] > least)
