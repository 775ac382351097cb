"""The supervised classifier: ResNet50, or any timm backbone, trained on real and fake faces."""

from crossfake.detectors.classifier import Classifying


class ResNet(Classifying):
    name = "resnet"
    title = "the supervised classifier"
    one_class = False
    traceable = True
