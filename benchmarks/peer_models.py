"""Plain fp32 loops over PNG files: `python -m benchmarks.peer_models WORK IMAGES BATCH EPOCHS`.

They get what any tutorial gives them: loader workers and pinned memory on a GPU, cuDNN's search for its
fastest kernels, and PyTorch's default TF32 convolutions.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, models, transforms

from crossfake.core import machine
from crossfake.detectors.ganomaly import Ganomaly, GanomalySettings

Step = Callable[[Tensor, Tensor], Tensor]


def resnet_training(device: str) -> tuple[list[Any], Step]:
    network = models.resnet50(num_classes=1).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4)

    def step(images: Tensor, labels: Tensor) -> Tensor:
        loss = F.binary_cross_entropy_with_logits(network(images)[:, 0], labels.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return [transforms.RandomResizedCrop(224, (0.5, 0.75), (1, 1)), transforms.RandomHorizontalFlip()], step


def resnet_scoring(device: str) -> tuple[list[Any], Step]:
    network = models.resnet50(num_classes=1).to(device).eval()
    return [transforms.Resize((224, 224))], torch.no_grad()(lambda images, labels: network(images).sum())


def clip_scoring(device: str) -> tuple[list[Any], Step]:
    from crossfake.faces.weights import create_backbone

    network = create_backbone("vit_large_patch14_clip_quickgelu_224.openai", True).to(device).eval()
    return [transforms.Resize((224, 224))], torch.no_grad()(lambda images, labels: network(images).sum())


def ganomaly_training(device: str) -> tuple[list[Any], Step]:
    """crossfake's networks, in the authors' step, which runs the discriminator four times."""
    both = Ganomaly(GanomalySettings(lr=2e-4, epochs=1, batch_size=2, image_size=256), to_train=True).to(device)
    generator, discriminator = both.network, both.discriminator
    first, second = (torch.optim.Adam(part.parameters(), 2e-4, (0.5, 0.999)) for part in (generator, discriminator))

    def step(images: Tensor, labels: Tensor) -> Tensor:
        copy, latent, second_latent = generator(images)
        real_logits, copy_logits = discriminator(images), discriminator(copy.detach())
        features = F.mse_loss(discriminator[:-1](images), discriminator[:-1](copy))
        first.zero_grad()
        (features + 50 * F.l1_loss(copy, images) + F.mse_loss(second_latent, latent)).backward()
        first.step()
        loss = (F.softplus(-real_logits).mean() + F.softplus(copy_logits).mean()) / 2
        second.zero_grad()
        loss.backward()
        second.step()
        return loss

    return [transforms.Resize((256, 256))], step


def main(work: str, count: int, batch: int, epochs: int) -> None:
    device = machine.device()
    torch.backends.cudnn.benchmark = True
    works = {"train_resnet": resnet_training, "score_resnet": resnet_scoring, "train_ganomaly": ganomaly_training}
    works["score_clip"] = clip_scoring
    geometry, step = works[work](device)
    pictures = datasets.ImageFolder(
        "pictures", transforms.Compose([*geometry, transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    )
    workers = 0 if device == "cpu" else machine.workers()
    loader = DataLoader(
        Subset(pictures, [at % len(pictures) for at in range(count)]),
        batch,
        shuffle=True,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=workers > 0,
        persistent_workers=workers > 0,
    )
    for epoch in range(epochs):
        losses = [step(*(part.to(device, non_blocking=True) for part in parts)).detach() for parts in loader]
        print(f"Epoch {epoch + 1}: {torch.stack(losses).mean().item()}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
