"""How well do deepfake detectors hold up on data they were not trained on?"""

__version__ = "0.7.0"
