"""Packs: files that hold the finished faces of one clip or of many, and that say which.

A pack is each clip's crops and rows, then a JSON list of its entries, then that list's length. It is
named by its MD5, so a pack that was cut off or changed is known and thrown away. A worker writes a pack
for each clip. Those are merged into the store's shards, which are packs too, so the next run finds its
finished work in links to the shards and no pixel is on disk twice.
"""

import filecmp
import hashlib
import json
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from crossfake.faces.backdrop import Backdrop
from crossfake.faces.crops import ROW

CHUNK = 1 << 22

SHARD_BYTES = 256 << 20  # on average

Twin = Callable[[str], Path | None]  # where a file with a given MD5 already is, if anywhere


class Entry(NamedTuple):
    key: str  # names the clip's content and its chosen frames
    size: int  # bytes of crops, which the rows follow
    faces: int
    main_faces: int  # those of the main track, which come first
    frames: int  # how many decoded
    seen: str  # a hash of what was seen
    note: str | None
    backdrop: Backdrop = Backdrop()

    @property
    def length(self) -> int:
        return self.size + self.faces * ROW.itemsize


class Packed(NamedTuple):
    entry: Entry
    pack: Path
    start: int

    @property
    def note(self) -> str | None:
        return self.entry.note

    def chunks(self) -> Iterator[bytes]:
        with self.pack.open("rb") as file:
            file.seek(self.start)
            for done in range(0, self.entry.length, CHUNK):
                yield file.read(min(CHUNK, self.entry.length - done))

    def rows(self) -> np.ndarray:
        """With offsets from the start of the pack."""
        rows = np.fromfile(self.pack, ROW, self.entry.faces, offset=self.start + self.entry.size)
        rows["offset"] += self.start
        return rows


def write_pack(folder: Path, entries: list[Entry], chunks: Iterable[bytes]) -> list[Packed]:
    contents, digest, part = json.dumps(entries).encode(), _md5(), folder / f"{uuid.uuid4().hex}.part"
    try:
        with part.open("wb") as file:
            for pieces in (chunks, [contents, len(contents).to_bytes(8)]):
                for piece in pieces:
                    file.write(piece)
                    digest.update(piece)
        return _placed(entries, part.replace(folder / digest.hexdigest()))
    finally:
        part.unlink(missing_ok=True)


def read_packs(folder: Path) -> Iterator[list[Packed]]:
    """What each whole pack in `folder` holds. Every other file there is removed."""
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            entries = _entries(file) if hashlib.file_digest(file, _md5).hexdigest() == path.name else None
        if entries:
            yield _placed(entries, path)
        else:
            path.unlink()


def _entries(file: BinaryIO) -> list[Entry]:
    file.seek(-8, 2)
    length = int.from_bytes(file.read())
    file.seek(-8 - length, 2)
    return [Entry(*entry)._replace(backdrop=Backdrop(*entry[-1])) for entry in json.loads(file.read(length))]


def _placed(entries: list[Entry], pack: Path) -> list[Packed]:
    placed, start = [], 0
    for entry in entries:
        placed.append(Packed(entry, pack, start))
        start += entry.length
    return placed


def _md5() -> hashlib._Hash:
    return hashlib.md5(usedforsecurity=False)  # DVC's hash, by which a shard is found in its cache


def merge_into_shards(clips: Iterable[Packed], earlier: list[list[Packed]], side: Path) -> Iterator[list[Packed]]:
    """A shard ends at a clip chosen by that clip's key and size alone, so a new clip changes only one shard."""
    whole = {tuple(clip.entry for clip in pack): pack for pack in earlier}
    shared = {pack[0].pack for pack in earlier if len(pack) > 1}

    def merge(group: list[Packed]) -> list[Packed]:
        merged = whole.get(tuple(clip.entry for clip in group)) or (
            group
            if len(group) == 1 and group[0].pack not in shared
            else write_pack(side, [clip.entry for clip in group], chain.from_iterable(map(Packed.chunks, group)))
        )
        for pack in {clip.pack for clip in group} - shared - {merged[0].pack}:
            pack.unlink()
        return merged

    group: list[Packed] = []
    for clip in clips:
        group.append(clip)
        if int(clip.entry.key, 16) % SHARD_BYTES < clip.entry.length:
            yield merge(group)
            group = []
    if group:
        yield merge(group)


def publish(pack: Path, shard: Path, twin: Twin) -> None:
    """Make `shard` another name of `pack`. If DVC has the same bytes already, all three become one file."""
    shard.parent.mkdir(parents=True, exist_ok=True)
    shard.unlink(missing_ok=True)
    if (same := twin(pack.name)) and not same.samefile(pack) and filecmp.cmp(same, pack, shallow=False):
        with suppress(OSError):
            (link := pack.with_suffix(".part")).hardlink_to(same)
            link.replace(pack)
    try:
        shard.hardlink_to(pack)
    except OSError:  # the store is on another disk, so we cannot keep the work without doubling it
        shutil.move(pack, shard)
