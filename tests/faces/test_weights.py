"""Pretrained weights: pins, damaged downloads and network errors, against a stand-in for the hub."""

import hashlib

import httpcore2 as httpcore
import pytest
import timm
from safetensors.torch import save
from studies import ROOT, Study

from crossfake.core.errors import UserError
from crossfake.detectors.backbone import create_at_size
from crossfake.detectors.texture import BACKBONE
from crossfake.faces import weights
from crossfake.faces.looks import MODEL
from crossfake.faces.weights import PINS, Pin, backbone_config, create_backbone, get_weights_source

NAME, REPOSITORY = "test_resnet.r160_in1k", "timm/test_resnet.r160_in1k"
MAIN, PINNED = "a" * 40, "b" * 40
CONTENT = save(timm.create_model(NAME).state_dict())


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """The revisions that were asked for."""
    requested, repository = [], tmp_path / "models--timm--test_resnet.r160_in1k"

    def download(name, filename, revision):
        requested.append(revision)
        path = repository / "snapshots" / (revision or MAIN) / filename
        for file, content in ((path, CONTENT), (repository / "refs/main", MAIN.encode())):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return str(path)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return requested


def test_every_backbone_of_the_presets_is_pinned():
    presets = [Study(ROOT).yaml(f"presets/{name}.yaml") for name in ("demo", "standard", "paper")]
    names = {section["backbone"] for preset in presets for section in preset.values() if "backbone" in section}
    assert {backbone_config(name).hf_hub_id for name in (*names, MODEL, BACKBONE)} == PINS.keys()


def test_a_pin_names_its_revision_and_refuses_other_bytes(downloads, monkeypatch):
    monkeypatch.setitem(weights.PINS, REPOSITORY, Pin(PINNED, hashlib.sha256(CONTENT).hexdigest()))
    create_backbone(NAME, True)
    assert (downloads, get_weights_source(NAME)["revision"]) == ([PINNED], PINNED)
    monkeypatch.setitem(weights.PINS, REPOSITORY, Pin(PINNED, "0" * 64))
    with pytest.raises(UserError, match="not the published file"):
        create_backbone(NAME, True)


def test_a_truncated_download_is_fetched_again_once_and_its_revision_is_recorded(downloads):
    weights.fetch_weights(NAME).write_bytes(CONTENT[:-100])
    for _ in range(2):
        create_backbone(NAME, True)
    assert len(downloads) == 2
    assert get_weights_source(NAME) == {"repository": REPOSITORY, "revision": MAIN}


@pytest.mark.parametrize(
    "error",
    [httpcore.RemoteProtocolError("peer closed"), RuntimeError("ProxyError"), ValueError("Unknown scheme for proxy")],
)
def test_a_network_error_is_not_blamed_on_the_image_size(downloads, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(UserError, match=rf"^The weights of {NAME} did not download .*{error}"):
        create_at_size(NAME, 32, pretrained=True)
