"""What the name of a folder says: a class, a side of a split, a method, a compression, or nothing about its clips."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from crossfake.datasets.clips import FAKE, REAL

CLASS_WORDS = dict.fromkeys(("real", "reals", "original", "originals", "orig", "pristine", "authentic"), REAL)
CLASS_WORDS |= dict.fromkeys(("actual", "genuine", "bonafide", "unaltered", "unmanipulated", "nonfake", "nature"), REAL)
CLASS_WORDS |= dict.fromkeys(("fake", "fakes", "deepfake", "synthesis", "synthetic", "synthesized", "ai"), FAKE)
CLASS_WORDS |= dict.fromkeys(("forged", "forgery", "generated", "altered", "swapped", "tampered", "manipulated"), FAKE)
SIDES = {"train": "train", "training": "train", "trainset": "train"}
SIDES |= dict.fromkeys(("test", "testing", "testset"), "test")
SIDES |= dict.fromkeys(("val", "valid", "validation", "dev", "valset", "eval"), "val")
COMPRESSIONS = {"raw": "raw", "c0": "raw", "c23": "c23", "c40": "c40"}
VOXCELEB_ID = r"id\d{5}"

GENERIC = (
    r"(frame|face|crop|cropped|aligned|image|img|picture|photo|video|clip|data|dataset|sequence|set|sample|class"
    r"|celeb|you|tube|youtube|deep|dfd|extracted|rgb|mp|png|jpg|hq|lq|raw|and|vs|non|not|only"
    r"|full|processed|preprocessed|resized|mtcnn|dlib|retinaface|retina|wocropface|detection)s?"
)
BATCH = r"(part|batch|chunk|shard|folder|subset|vol|volume)s?"
DOUBTFUL = r"rejected|maybe|unsure|unknown|unlabell?ed|excluded|trash|backup|bak"
INPUT = r"(source|src|target|input|driving)s?"
BY_PRODUCT = r"(mask|landmark|thumbnail|thumb|preview)s?"
METHOD = (
    r"^swaps?$|.swap(per)?$|faceswap|face2face|f2f|shifter|neuraltex|^deepfakes$|deepfakedetection"
    r"|reenact|wav2lip|lipsync|talking(face|head)"
    r"|(^|style|pro|big|cycle|star|gau|fs|att)gan(\d|v\d|$)|diffusion|fomm|liveportrait|^roop$|^method"
    r"|talker|deepfacelab|facefusion|hififace|blendface|^ghost$"
)
JOINED = r"(?<=real|fake)(?=video|audio|face|image|frame)"
AUDIO = r"(audio|voice|speech|sound)s?"
SOUND = rf"(real|fake) {AUDIO}|{AUDIO} (only|(real|fake)(?! (video|visual)))"
BLANKS = ("", "-", "?", "n/a", "na", "nan", "none", "null", "unknown")  # cells that say nothing


class Meaning(NamedTuple):
    label: int | None  # of the faces under it: a real video with a fake voice is real
    side: str | None
    compression: str | None
    is_method: bool  # a well-known way to make fakes
    is_batch: bool
    is_by_product: bool
    is_input: bool  # of a method
    is_doubtful: bool
    is_about_sound: bool
    is_plain: bool  # it holds only words that we know, and perhaps numbers
    has_number: bool

    @property
    def is_telling(self) -> bool:
        """Whether it could name a recording, a person or a method that we do not know."""
        return not (self.is_method or self.compression or self.is_batch or (self.is_plain and not self.has_number))


def plain(name: str) -> str:
    """The same for any letter case, and for either way of storing an accent."""
    return unicodedata.normalize("NFC", name).casefold()


@cache
def meaning(name: str) -> Meaning:
    spaced = re.sub(JOINED, " ", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    spoken = " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))
    words = re.sub(SOUND, "", spoken).split()
    labels = {
        CLASS_WORDS[word] ^ (before in ("non", "not"))
        for before, word in zip(["", *words], words, strict=False)
        if word in CLASS_WORDS
    }
    sides = {SIDES[word] for word in words if word in SIDES}
    is_method = REAL not in labels and bool(re.search(METHOD, "".join(words)))
    rest = [
        word for word in words if not (word in CLASS_WORDS or word in SIDES or re.fullmatch(rf"\d+|{GENERIC}", word))
    ]
    is_plain = all(re.fullmatch(f"{BATCH}|{BY_PRODUCT}", word) for word in rest)
    numbers = [word for word in words if word.isdecimal()]
    return Meaning(
        label=FAKE if is_method else min(labels) if len(labels) == 1 else None,
        side=min(sides) if len(sides) == 1 and is_plain else None,
        compression=COMPRESSIONS.get(next(iter(re.findall(r"^raw$|(?<![a-z0-9])c\d+(?![a-z0-9])", plain(name))), "")),
        is_method=is_method,
        is_batch=is_plain and any(re.fullmatch(BATCH, word) for word in rest),
        is_by_product=is_plain and any(re.fullmatch(BY_PRODUCT, word) for word in rest),
        is_input=bool(rest) and all(re.fullmatch(INPUT, word) for word in rest),
        is_doubtful=bool(rest) and all(re.fullmatch(DOUBTFUL, word) for word in rest) and bool(labels),
        is_about_sound=is_plain and bool(re.search(SOUND, spoken)),
        is_plain=is_plain,
        has_number=bool(numbers)
        and not re.fullmatch(r"0 reals?|1 fakes?|1 reals?|0 fakes?|mp 4|(frames|faces|crops) \d+", spoken),
    )
