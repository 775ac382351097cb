"""FakeAVCeleb: `<category>/<race>/<gender>/<VoxCeleb id>/<video>`, with its methods in `meta_data.csv`.

The `folders` layout reads its classes and identities. Faces are swapped only within a race and gender, so each of those
is a stratum: a split of whole groups of linked identities would give a model none of some populations.
"""

import re
from dataclasses import replace
from pathlib import Path

from crossfake.datasets.clips import FAKE, Clip, Columns, Listing
from crossfake.datasets.names import own_name
from crossfake.datasets.sheet import Sheet
from crossfake.datasets.subgroups import find_subgroups
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import VOXCELEB_ID, plain

METADATA = "meta_data.csv"
SHEET = Sheet(("source", "method", "type", "race", "gender", "path"), ("filename",), {})
LOCATION = (
    rf"(?i)(?:^|/)(?P<type>(?:real|fake)video-(?:real|fake)audio)/(?P<race>[^/]+)/(?P<gender>[^/]+)/{VOXCELEB_ID}/"
)
UNTOUCHED, DUBBED = "realvideo-realaudio", "realvideo-fakeaudio"
LIP_SYNC = "wav2lip"  # the second identity in such a fake's name gave only the voice


def annotate_listing(tree: Tree, listing: Listing) -> Listing:
    """Add methods, subgroups and strata, and leave out each dubbed copy of a real. Other datasets are unchanged."""
    locations = {clip.video: match for clip in listing.clips if (match := re.search(LOCATION, clip.video))}
    if not locations:
        return listing
    metadata = _read_metadata(tree)
    categories = {video: plain(location["type"]) for video, location in locations.items()}
    untouched = {clip.source for clip in listing.clips if categories.get(clip.video) == UNTOUCHED}
    columns: Columns = {"race": {}, "gender": {}}
    clips: list[Clip] = []
    for clip in listing.clips:
        if categories.get(clip.video) == DUBBED and clip.source in untouched:
            listing.ignore(clip.video, "they show a real video that is used, and only their sound differs")
            continue
        if location := locations.get(clip.video):
            row = metadata.get((categories[clip.video], str(clip.target), own_name(Path(clip.video))), {})
            for column, values in columns.items():
                values[clip.video] = row.get(column) or location[column]
            method = row.get("method") if clip.label == FAKE else None
            donor = None if method == LIP_SYNC else clip.donor
            clip = replace(clip, method=method, donor=donor, stratum=f"{location['race']} {location['gender']}")
        clips.append(clip)
    subgroups = {column: values for column, values in find_subgroups(columns).items() if values}
    return replace(listing, clips=clips, subgroups=subgroups)


def _read_metadata(tree: Tree) -> dict[tuple[str, str, str], dict[str, str]]:
    """Return each row by its category, identity and video name. The column `path` holds the file's name."""
    files = (tree.top / path for path in tree.others if path.name == METADATA)
    return {
        (plain(row["type"]), row["source"], Path(row["filename"] or row["path"]).stem): row
        for file in files
        for _, row in SHEET.read_rows(file)
    }
