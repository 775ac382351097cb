"""A second opinion on a face: does its fine texture change between its middle and its surroundings?

The first stage of a ConvNeXt describes texture. It is never trained. Its features are summarised in rings around the
face, and a linear discriminant weighs the summaries.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crossfake.detectors.backbone import Normalising
from crossfake.detectors.discriminant import discriminants
from crossfake.faces.weights import create_backbone

BACKBONE, CHANNELS, STRIDE = "convnext_tiny.fb_in22k", 96, 4
# Where one ring ends and the next begins, how wide they are for their height, and how far under the picture's
# middle their centre is. Lengths are in picture heights.
RING_EDGES, RING_WIDTH, RING_DROP = (0.2, 0.33, 0.46), 0.8, 0.05
RIDGE = 0.1  # added to the variances of the standardised summaries


class Texture(Normalising):
    rings: Tensor

    def __init__(self, image_size: int, pretrained: bool) -> None:
        super().__init__(BACKBONE)
        # timm builds the later stages before it drops them, and only the published weights need them at full size.
        small: dict[str, Any] = {} if pretrained else {"dims": (CHANNELS, 8, 8, 8)}
        self.stage = create_backbone(BACKBONE, pretrained, features_only=True, out_indices=[0], **small)
        self.register_buffer("rings", _rings(image_size // STRIDE))
        self.head = nn.Linear(2 * len(self.rings) * CHANNELS, 1)
        self.requires_grad_(False)

    def summarise(self, images: Tensor) -> Tensor:
        """Each channel's mean in each ring, and then the log of its standard deviation there."""
        features = F.layer_norm(self.stage(self.normalise(images))[0].flatten(2).mT, [CHANNELS])
        means = self.rings @ features
        variances = (self.rings @ features.square() - means.square()).clamp(min=1e-6)
        return torch.cat([means, variances.log() / 2], dim=1).flatten(1)

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        summaries, labels = zip(*((self.summarise(images), labels) for images, labels in batches), strict=True)
        weights, bias = discriminants(torch.cat(summaries).cpu().double(), torch.cat(labels).cpu() == 1, [RIDGE])
        self.head.load_state_dict({"weight": weights, "bias": bias})

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.summarise(images)).squeeze(1)


def _rings(side: int) -> Tensor:
    """(rings, side * side) weights that average a square map over each ring."""
    places = (torch.arange(side) + 0.5) / side - 0.5
    radii = torch.hypot(places / RING_WIDTH, places[:, None] - RING_DROP).flatten()
    members = F.one_hot(torch.bucketize(radii, torch.tensor(RING_EDGES)), len(RING_EDGES) + 1).T
    return members / members.sum(dim=1, keepdim=True).clamp(min=1)
