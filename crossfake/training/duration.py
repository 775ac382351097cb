"""Tell a user how long a training on a CPU will take, and how to make one of hours shorter."""

from crossfake.core.progress import HOURS, in_words
from crossfake.detectors.base import DetectorSettings

WORTH_SAYING, QUICK = 600, 1800  # seconds
PASSES = 3  # training on a face takes as long as scoring this many


def describe_duration(step_seconds: float, steps: int, validation_faces: int, settings: DetectorSettings) -> str | None:
    """An epoch has `steps`, and then scores the whole validation set. None for a short training."""
    validating = step_seconds * validation_faces / settings.batch_size / PASSES
    if (total := settings.epochs * (steps * step_seconds + validating)) < WORTH_SAYING:
        return None
    text = f"On this CPU, training will take {in_words(total)} in all"
    text += ", unless it converges sooner." if settings.patience else "."
    if total <= HOURS:
        return text
    epochs = max(1, min(settings.epochs, int(QUICK / 2 / max(validating, step_seconds))))
    training = max(QUICK / epochs - validating, QUICK / epochs / 2)
    steps = max(1, min(steps, int(training / step_seconds)))
    return (
        f"{text} For {in_words(epochs * (steps * step_seconds + validating))}, stop with Ctrl-C, and set this model's "
        f"epochs to {epochs} and its epoch_faces to {steps * settings.batch_size}."
    )
