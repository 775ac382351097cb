"""Create any timm backbone, with its published weights or without. timm is slow to import, so that waits until then.

The weights that the presets use are pinned by revision and SHA-256 hash. Any others come from the revision that is in
the Hugging Face cache, or else from `main`, and the model file records which that was.
"""

import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crossfake.core.errors import UserError, is_out_of_memory
from crossfake.core.files import hash_file_cached

OFFLINE = "or copy them into the Hugging Face cache from another machine"


class Pin(NamedTuple):
    revision: str
    sha256: str


PINS = {
    "timm/resnet50.tv_in1k": Pin(
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa", "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888"
    ),
    "timm/convnext_tiny.fb_in22k": Pin(
        "342f2588bb2ea79d793d0712c9be16ec6ae0149a", "2b40f8d53b566a8c08c0c75f93ff5ac6fa33bd213afb27ee40766af7ffe5943b"
    ),
    "timm/vit_base_patch16_clip_224.openai": Pin(
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d", "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f"
    ),
    "timm/vit_large_patch14_clip_224.openai": Pin(
        "18d0535469bb561bf468d76c1d73aa35156c922b", "9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e"
    ),
}


def backbone_config(name: str) -> Any:
    import timm

    return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()


def create_backbone(name: str, pretrained: bool, *, advice: str = OFFLINE, **options: Any) -> Any:
    import timm

    if not pretrained:
        return timm.create_model(name, **options)
    if not backbone_config(name).has_weights:
        raise UserError(f"timm has no weights for {name}. Choose another backbone, or set pretrained to false.")
    if path := fetch_weights(name, advice):
        overlay = {"file": str(path), "custom_load": False}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:
        if is_out_of_memory(error):
            raise
        timm.create_model(name, **options)  # raises if `options` are at fault, and not the weights
        raise UserError(
            f"timm could not download or read the weights of {name} ({type(error).__name__}: {error}). Check the "
            "connection, and remove any partial download from the caches of Hugging Face and PyTorch."
        ) from None


def fetch_weights(name: str, advice: str = OFFLINE) -> Path | None:
    """Return a verified safetensors file, or None for weights that only timm can locate.

    An intact file in the cache is used without the network. A damaged one is downloaded again.
    """
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if not (location := _locate_on_hub(name)):
        return None
    repository, filename = location
    pin = PINS.get(repository)
    revision = pin.revision if pin else None
    cached = _find_cached(repository, filename, revision)
    if cached and _is_intact(cached, pin):
        return cached
    if cached:
        print(f"{cached} is damaged. Downloading the weights of {name} again.", file=sys.stderr)
        cached.resolve().unlink()
    else:
        print(f"Downloading the weights of {name}, once. They are kept in {constants.HF_HUB_CACHE}.", file=sys.stderr)
    try:
        path = Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # a proxy or a certificate can raise any type
        if isinstance(error, RemoteEntryNotFoundError) and not pin:  # the repository holds only a PyTorch checkpoint
            return None
        cause = textwrap.shorten(repr(error.__cause__ or error), 200)
        raise UserError(
            f"The weights of {name} did not download from huggingface.co ({cause}). "
            f"Check the connection and any proxy and run again, {advice}."
        ) from None
    if not _is_intact(path, pin):
        raise UserError(f"The download of {name} in {path} is not the published file. Check any proxy or mirror.")
    return path


def get_weights_source(name: str) -> dict[str, str]:
    """Return where the weights that `create_backbone` has loaded came from, for a model file."""
    config = backbone_config(name)
    if not config.hf_hub_id:
        return {"url": str(config.url)}
    if pin := PINS.get(config.hf_hub_id):
        return {"repository": config.hf_hub_id, **pin._asdict()}
    filenames = filter(
        None, ["model.safetensors", "open_clip_model.safetensors", config.hf_hub_filename, "pytorch_model.bin"]
    )
    cached = next(filter(None, (_find_cached(config.hf_hub_id, filename, None) for filename in filenames)), None)
    return {"repository": config.hf_hub_id, "revision": cached.parent.name if cached else "unknown"}


def _locate_on_hub(name: str) -> tuple[str, str] | None:
    config = backbone_config(name)
    if "_clip_" in name and name.endswith(".openai"):
        return config.hf_hub_id, "open_clip_model.safetensors"  # timm would ask for a pickle
    return (config.hf_hub_id, "model.safetensors") if config.hf_hub_id and not config.hf_hub_filename else None


def _find_cached(repository: str, filename: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, filename, revision=revision)
    return Path(path) if isinstance(path, str) else None


def _is_intact(path: Path, pin: Pin | None) -> bool:
    """Of a file that is not pinned, only the header and the length can be checked."""
    from safetensors import SafetensorError, safe_open

    if pin:
        return hash_file_cached(path) == pin.sha256
    with suppress(SafetensorError), safe_open(path, "numpy"):
        return True
    return False
