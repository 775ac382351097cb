"""MTCNN's three networks in PyTorch, with the weights of the `mtcnn` package."""

from importlib.metadata import distribution
from io import BytesIO

import joblib
import lz4.frame
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The size of the max pool after each convolution. At these input sizes, TensorFlow's padding is `ceil_mode`.
POOLS = {"pnet": [2, 0, 0], "rnet": [3, 3, 0], "onet": [3, 3, 2, 0]}


class Stage(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        # Found by path, since importing `mtcnn` would import TensorFlow.
        path = distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{name}.lz4")
        with lz4.frame.open(path) as file:  # joblib's own reader leaves an error message on Python 3.13
            weights = [torch.from_numpy(array) for array in joblib.load(BytesIO(file.read()))]
        self.pools, self.is_dense, layers = POOLS[name], name != "pnet", []
        for _ in range(len(self.pools) + self.is_dense):
            kernel, bias, slope, *weights = weights
            layers += [kernel.permute(3, 2, 0, 1) if kernel.dim() == 4 else kernel.T, bias, slope.flatten()]
        # The first layer also does (x - 127.5) / 128, which as a step of its own takes a third of P-Net's time.
        layers[:2] = layers[0] / 128, layers[1] - layers[0].sum(dim=(1, 2, 3)) * 127.5 / 128
        # The heads as one matrix. Their last two outputs are the logits of background and face, which become one.
        kernel, bias = torch.cat([part.flatten(end_dim=-2) for part in weights[::2]], 1).T, torch.cat(weights[1::2])
        layers += [torch.cat([part[:-2], part[-1:] - part[-2:-1]]) for part in (kernel, bias)]
        self.weights = nn.ParameterList(part.contiguous() for part in layers).requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        x, weights = pixels.float().permute(0, 3, 1, 2), iter(self.weights)
        for pool in self.pools:
            x = F.prelu(F.conv2d(x, next(weights), next(weights)), next(weights))
            x = F.max_pool2d(x, pool, stride=2, ceil_mode=True) if pool else x
        if self.is_dense:
            x = x.permute(0, 3, 2, 1).flatten(1)  # width, height, channel
            x = F.linear(F.prelu(F.linear(x, next(weights), next(weights)), next(weights)), *weights)
        else:  # P-Net gives an answer per cell of a grid
            x = F.conv2d(x, next(weights)[..., None, None], next(weights)).permute(0, 2, 3, 1)
        return torch.cat([x[..., :-1], x[..., -1:].sigmoid()], dim=-1)
