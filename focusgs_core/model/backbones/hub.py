"""Finding a pretrained network's files."""

from pathlib import Path

from focusgs_core.errors import InputError


def pretrained_file(name_or_folder: str, filename: str) -> Path:
    """From the folder, else the hub's cache, else the hub. A cached file never waits for the network."""
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        if not (folder / filename).is_file():
            raise InputError(f"the pretrained network in {folder} has no {filename}")
        return folder / filename

    import huggingface_hub as hub

    try:
        cached = hub.try_to_load_from_cache(name_or_folder, filename)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name_or_folder, filename))
    except Exception as error:  # the hub client's network errors share no base class across its versions
        raise InputError(
            f"{name_or_folder} is no folder, is not cached, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Run `focusgs setup` once with a network, or name a folder that holds it."
        ) from error


def pretrained_folder(name_or_folder: str) -> Path:
    pretrained_file(name_or_folder, "model.safetensors")
    return pretrained_file(name_or_folder, "config.json").parent
