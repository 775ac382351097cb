"""Tell from paths under a dataset's root which clips come from one recording.

We link wherever names suggest it: a needless link makes a split coarser, but a missed one leaks. The exceptions are
names that only count, as `0`, `1` and `2` do in many folders, and a donor who is in most fakes. Linking by those
would join everything.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from crossfake.datasets.words import meaning, plain
from crossfake.video.media import is_picture, is_video

NUMBER = r"(?:[ _.-]|[ _.-]?(?:frame|face|crop)[ _.-]?)\d+|[ _.-](?:face|crop|aligned)"
FRAME_NUMBERS = (rf"(?i)(?:{NUMBER}){{1,3}}$", rf"(?i)(?:{NUMBER}){{1,2}}$", rf"(?i)(?:{NUMBER})$")
COUNTER = r"(?i)((seg|segment|seq|scene|shot|take|track|part|clip|chunk|video|face)[ _.-]?)?\d+"
SEGMENT = r"(?i)[ _.-](seg|segment|chunk|part)[ _.-]?\d+$"
MIN_RECORDINGS = 3  # with fewer prefixes, as in real_001.jpg to real_999.jpg, the numbers count pictures
MANY_RECORDINGS = 30  # this many folders of numbered clips are recordings, however large they are
COMMON_DONOR = 0.2  # the share of the originals that a donor's name must be paired with to link nothing


class Link(NamedTuple):
    source: str
    traced: bool = True
    donor_source: str | None = None
    namesake: str | None = None


def own_name(path: Path) -> str:
    """A clip's name. One named like `frames` or `video` goes by the folder above it."""
    own = path.stem if is_picture(path) or is_video(path) else path.name
    is_name = meaning(own).is_telling or meaning(own).has_number or meaning(own).is_method
    return unicodedata.normalize("NFC", own if is_name else _folder_name(path) or own)


def is_counter(name: str) -> bool:
    return bool(re.fullmatch(COUNTER, name))


def link_sources(reals: list[Path], fakes: list[Path], listed_frames: bool = False) -> dict[Path, Link]:
    """With `listed_frames`, pictures in several folders are the frames of a clip each, as a manifest can list them."""
    by_folder = listed_frames and len({_folder_name(path) for path in reals if is_picture(path)}) >= MIN_RECORDINGS
    segmented, links = _are_segments(reals), {}
    sources: dict[str, str] = {}
    for path, (stem, recording, scope) in _names(reals, by_folder, segmented).items():
        name = scope + re.sub(r"(?i)_(real|original|orig)$", "", recording)
        links[path] = Link(source := sources.setdefault(plain(name), name))
        sources.setdefault(plain(scope + stem), source)

    if not segmented and 2 * sum(plain(own_name(path)) in sources for path in fakes) < len(fakes):
        segmented = _are_segments(fakes)
    names = _names(fakes, by_folder, segmented)
    named = {path: _reals_named(*names[path][:2], _scope(path), sources) for path in fakes}
    partners = defaultdict(set)
    for first, *others in filter(None, named.values()):
        for other in others:
            partners[first].add(other)
            partners[other].add(first)
    most = max(MIN_RECORDINGS, COMMON_DONOR * len(set(sources.values())))
    # Each class may be numbered by itself, as in WildDeepfake. An equal number then names no original.
    numbered = {path for path in fakes if names[path][1].isdecimal()}
    is_numbered_apart = segmented or not all(named[path] for path in numbered)
    for path, found in named.items():
        found = [source for source in found if len(partners[source]) <= most] or found[:1]
        _, recording, scope = names[path]
        if not found:
            links[path] = Link(scope + recording, False)
        elif is_numbered_apart and path in numbered:
            links[path] = Link(f"fake/{scope}{recording}", False, namesake=found[0])
        else:
            links[path] = Link(found[0], True, next(iter(found[1:]), None))
    return links


def _names(paths: list[Path], by_folder: bool, segmented: bool) -> dict[Path, tuple[str, str, str]]:
    """Each clip's name, its recording (that name, less the numbers of a loose frame), and its scope."""
    stems, loose = {}, []
    for path in paths:
        folder = (
            by_folder and _folder_name(path) if is_picture(path) else segmented and _folder_name(path, own_name(path))
        )
        stems[path] = unicodedata.normalize("NFC", folder or own_name(path))
        if is_picture(path) and not folder:
            loose.append(path)
    recordings = {path: re.sub(SEGMENT, "", stem) or stem for path, stem in stems.items()}
    for pattern in FRAME_NUMBERS:
        prefixes = {path: re.sub(pattern, "", stems[path]) or stems[path] for path in loose}
        if len({prefix for path, prefix in prefixes.items() if prefix != stems[path]}) >= MIN_RECORDINGS:
            recordings |= prefixes
            break
    # Numbers that start again in each side or batch, as in train/real_1.jpg and test/real_1.jpg, name different clips.
    scopes = defaultdict(set)
    for path in paths:
        if meaning(stems[path]).is_plain and stems[path] == recordings[path]:
            scopes[plain(stems[path])].add(_scope(path))
    restarts = 2 * sum(len(found) > 1 for found in scopes.values()) > min(_sizes(scopes), default=0)
    return {
        path: (stems[path], recordings[path], _scope(path) if restarts and plain(stems[path]) in scopes else "")
        for path in paths
    }


def _sizes(scopes: dict[str, set[str]]) -> list[int]:
    return [sum(scope in found for found in scopes.values()) for scope in set().union(*scopes.values())]


def _scope(path: Path) -> str:
    parts = ((meaning(part), plain(part)) for part in path.parent.parts)
    return "".join(f"{said.side or re.sub(r'[^0-9]', '', part)}/" for said, part in parts if said.side or said.is_batch)


def _folder_name(path: Path, other_than: str = "") -> str | None:
    parts = reversed(path.parent.parts)
    return next((part for part in parts if meaning(part).is_telling and part != other_than), None)


def _are_segments(paths: list[Path]) -> bool:
    """Whether the clips are the numbered pieces of recordings that their folders name, as in vid7/0/ and vid7/1/.

    Folders of methods or of categories look much the same. But those are few and large, and have names of their own.
    """
    clips = {(_folder_name(path, own_name(path)), own_name(path)) for path in paths if not is_picture(path)}
    sizes = Counter(folder for folder, name in clips if folder and is_counter(name))
    if len(sizes) < MIN_RECORDINGS or 2 * sizes.total() <= len(clips):
        return False
    are_numbered = len({re.sub(r"\d+", "#", folder) for folder in sizes}) == 1
    return are_numbered or len(sizes) >= min(MANY_RECORDINGS, median(sizes.values()))


def _reals_named(stem: str, recording: str, scope: str, sources: dict[str, str]) -> list[str]:
    """The sources of the reals that a fake's name holds: first that of its likeliest original, then any donor's."""

    def source(name: str) -> str | None:
        return sources.get(plain(scope + name)) or sources.get(plain(name))

    found, rest = [], recording
    if original := next(filter(source, _originals(stem, recording)), None):
        found, rest = [source(original)], recording[len(original) :] if recording.startswith(original) else ""
    words = re.split(r"([ _.-]+)", rest)  # a name can span several, so the separators stay
    start = 0
    while start < len(words):
        end = next((end for end in range(len(words), start, -2) if source("".join(words[start:end]))), None)
        if end:
            found.append(source("".join(words[start:end])))
        start = end + 1 if end else start + 2
    donor_first = re.search(r"(?i)[ _.-](on|onto|to|in|into)[ _.-]", recording)
    return list(dict.fromkeys(filter(None, found[::-1] if donor_first else found)))


def _originals(stem: str, recording: str) -> Iterator[str]:
    """The starts of a fake's name that could be its original's, the likeliest first."""
    for name in (re.sub(r"^(id\d+)_id\d+_", r"\1_", stem), stem, recording):  # the first is how Celeb-DF names them
        while name:
            yield name
            name = name.rpartition("_")[0]
