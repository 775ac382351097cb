"""The scores of videos whose class is known. A model file holds them under `threshold`, and verdicts rest on them."""

from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pandas as pd

MARGIN = 0.5  # by which other footage may shift a class's scores, in its standard deviations


@dataclass
class Known:
    real_scores: list[float]
    fake_scores: list[float] = field(default_factory=list)
    measured_on: str = "the real videos of its validation set"
    held_out: bool = True  # false under a split of frames, where these videos are in every set
    false_alarms: float = 0.05
    real_margin: float = MARGIN
    fake_margin: float = MARGIN
    # The identity of each score's video, as a number. If a list is empty, each video shows another identity.
    real_identities: list[int] = field(default_factory=list)
    fake_identities: list[int] = field(default_factory=list)
    has_user_fakes: bool = False  # if `calibrate` measured the false negative rate on fakes that the user gave

    @classmethod
    def of_images(cls, scores: pd.DataFrame, measured_on: str, **options: Any) -> Self:
        """A video's score is the mean over its images of one class, so its blends count as one fake video.

        Without a `subject` column, each video shows another identity.
        """
        scores = scores.assign(identity=scores.get("subject", scores["video"]).factorize()[0])
        videos = scores.groupby(["label", "video"]).agg({"score": "mean", "identity": "first"}).sort_values("score")
        reals, fakes = (videos[videos.index.get_level_values("label") == label] for label in (0, 1))
        identities = {"real_identities": reals["identity"].tolist(), "fake_identities": fakes["identity"].tolist()}
        return cls(reals["score"].tolist(), fakes["score"].tolist(), measured_on, **identities, **options)

    @classmethod
    def read(cls, about: dict[str, Any]) -> Self | None:
        """None for a file of the first release."""
        if not (stored := about.get("threshold", {})):
            return None
        # Before release 0.7.0, only the description recorded that.
        stored = {"has_user_fakes": "fakes that it was calibrated on" in stored.get("measured_on", "")} | stored
        return cls(**{key.name: stored[key.name] for key in fields(cls) if key.name in stored})

    @property
    def real_identity_count(self) -> int:
        return len(set(self.real_identities)) or len(self.real_scores)

    @property
    def fake_identity_count(self) -> int:
        return len(set(self.fake_identities)) or len(self.fake_scores)

    def stored(self) -> dict[str, Any]:
        return asdict(self)
