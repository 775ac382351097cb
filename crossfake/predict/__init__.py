"""A verdict on any video or picture, from one model file."""

from crossfake.predict.predictor import predict
from crossfake.predict.verdicts import Prediction, ScoredTrack

__all__ = ["Prediction", "ScoredTrack", "predict"]
