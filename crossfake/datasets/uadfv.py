"""UADFV: `real/0000.mp4` and `fake/0000_fake.mp4`, as videos or as frames.

People recur across numbers and the names do not say so. One donor made every fake, so he links nothing.
"""

import re

from crossfake.datasets.clips import CLASSES, FAKE, Listing
from crossfake.datasets.folders import find_items, read
from crossfake.datasets.names import own_name
from crossfake.datasets.tree import Tree
from crossfake.video.media import is_video

__all__ = ["matches", "read"]


def matches(tree: Tree) -> bool:
    videos = [item for item in find_items(tree, Listing()) if is_video(item.path)]
    named = (re.fullmatch(r"\d{4}" + "_fake" * (item.label == FAKE), own_name(item.path)) for item in videos)
    return {item.label for item in videos} == CLASSES.keys() and all(named)
