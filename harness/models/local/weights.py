"""From what the user named to a GGUF file on this machine, downloading it once if need be."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from platformdirs import user_cache_path

from harness.core.errors import ConfigError
from harness.models.http.network import check_all_variables, connection_remedy

DEFAULT_MODEL = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
FALLBACK_MODEL = "ibm-granite/granite-4.0-350m"
# A session may go on with these unasked. Stored ones name SmolLM2, which version 0.1 fell back on.
TRUSTED_MODELS = (DEFAULT_MODEL, FALLBACK_MODEL, "HuggingFaceTB/SmolLM2-135M-Instruct")

# Four bits keep most of the quality at a third of the size. The rest are the nearest to that.
_QUANTISATIONS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q5_0", "Q6_K", "Q8_0", "F16", "BF16")
_GGUF_SUFFIX = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$", re.IGNORECASE)
_NOT_A_MODEL = re.compile(r"mmproj|imatrix[^-]*$", re.IGNORECASE)
_SAFETENSORS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_HUB_SOURCE = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w./-]+)?", re.ASCII)
_HUB = "https://huggingface.co"
_HUB_TIMEOUT = 10

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Weights:
    """A GGUF file (the first part, if it is split), and the name that finds it again."""

    source: str
    path: Path


class _HubError(ConfigError):
    """The hub refused a request, or did not answer."""

    def __init__(self, repository: str, cause: BaseException) -> None:
        response = getattr(cause, "response", None)
        self.answered = response is not None
        if response is None:
            self.summary = f"The Hugging Face hub can't be reached for {repository}"
            remedy = connection_remedy(os.environ.get("HF_ENDPOINT") or _HUB, str(cause))
            remedy = remedy or "Go online for the first download, or give a .gguf path."
            advice = f"{remedy} Cause: {cause}"
        else:
            status = response.status_code
            self.summary = f"The Hugging Face hub refused {repository} (HTTP {status})"
            advice = (
                "Check the name; a private or gated repository needs HF_TOKEN."
                if status in (401, 403, 404)
                else "Try again later."
            )
        super().__init__(f"{self.summary}. {advice}")


def find_weights(source: str | None, notify: Notify | None) -> Weights:
    """The weights for a repository, a path, or None for the default model."""
    if source is None:
        return _default(notify)
    is_path = source.lower().endswith(".gguf") or os.path.isfile(source)
    if _HUB_SOURCE.fullmatch(source) and not is_path:
        return _from_hub(source, notify)
    return _from_path(source)


def _default(notify: Notify | None) -> Weights:
    try:
        return _from_hub(DEFAULT_MODEL, notify)
    except _HubError as error:
        if not error.answered and not _remembered(FALLBACK_MODEL):
            raise
        if notify:
            notify(f"{error.summary}; using {FALLBACK_MODEL}, a much smaller model.")
    return _from_hub(FALLBACK_MODEL, notify)


def _from_path(source: str) -> Weights:
    # Links stay unresolved: llama.cpp finds the other parts of a split model by this one's name.
    path = Path(os.path.abspath(os.path.expanduser(source)))
    remedy = "Give the path of a .gguf file, or a hub repository as owner/name."
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ConfigError(f'No local model at "{source}": {error.strerror}. {remedy}') from error
    if magic != b"GGUF":
        raise ConfigError(f"{path} is not a GGUF file. {remedy}")
    return Weights(str(path), path)


def _from_hub(source: str, notify: Notify | None) -> Weights:
    if path := _remembered(source):
        return Weights(source, path)
    repository = _Repository(source.partition(":")[0], notify)
    files = repository.files()
    try:
        with FileLock(_cache_file(source, ".lock")):
            # Another process may have finished while this one waited for the lock.
            path = _remembered(source) or _fetch(source, repository, files)
            _cache_file(source, ".path").write_bytes(os.fsencode(path.absolute()))
    except OSError as error:
        raise ConfigError(f"{source} could not be saved on this machine: {error}") from error
    return Weights(source, path)


def _cache_file(source: str, suffix: str) -> Path:
    return user_cache_path("harness") / "models" / (quote(source, safe="") + suffix)


def _remembered(source: str) -> Path | None:
    """The file that this source led to before. It spares later starts the hub, and its import."""
    try:
        path = Path(os.fsdecode(_cache_file(source, ".path").read_bytes()))
    except OSError:
        return None
    return path if path.is_file() else None


def _fetch(source: str, repository: _Repository, files: list[str]) -> Path:
    quantisation = source.partition(":")[2]
    if models := _gguf_models(files):
        return repository.download(models[_choose(repository.name, list(models), quantisation)])[0]
    if quantisation:
        raise ConfigError(f'{repository.name} has no GGUF files. Leave out ":{quantisation}".')
    return _convert(repository, files)


def _gguf_models(files: list[str]) -> dict[str, list[str]]:
    """Each model's name, and its file or its parts in order."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        name, is_gguf = _GGUF_SUFFIX.subn("", file)
        if is_gguf and not _NOT_A_MODEL.search(name):
            models.setdefault(name, []).append(file)
    return models


def _choose(repository: str, names: list[str], quantisation: str) -> str:
    if len(names) == 1 and not quantisation:
        return names[0]
    for wanted in [quantisation] if quantisation else _QUANTISATIONS:
        ending = re.compile(rf"(^|[-._/]){re.escape(wanted)}$", re.IGNORECASE)
        if matches := [name for name in names if ending.search(name)]:
            return min(matches, key=len)
    raise ConfigError(
        f"{repository} has no {quantisation or 'usual'} quantisation. "
        f"Add a colon and one of these, or its ending: {', '.join(names)}"
    )


def _convert(repository: _Repository, files: list[str]) -> Path:
    from .gguf_conversion import convert
    from .gguf_description import DESCRIPTION_FILES, NotConvertibleError, read_description

    tensors = [file for file in files if _SAFETENSORS.fullmatch(file)]
    descriptions = [file for file in files if file in DESCRIPTION_FILES]
    try:
        if not (tensors and descriptions):
            raise NotConvertibleError("it lacks model.safetensors or config.json")
        # The small files come first, so that an unsuitable model is refused before its gigabytes.
        model = read_description(repository.download(descriptions, quiet=True)[0].parent)
    except NotConvertibleError as error:
        raise ConfigError(
            f"{repository.name} has no GGUF files, and can't be converted: {error}. "
            'Choose a GGUF repository: their names mostly end in "-GGUF".'
        ) from error
    target = _cache_file(repository.name, ".gguf")
    convert(model, repository.download(tensors), target)
    return target


class _Repository:
    """One hub repository, read through the hub's own client and cache."""

    def __init__(self, name: str, notify: Notify | None) -> None:
        from huggingface_hub import HfApi

        self.name = name
        self._notify = notify
        self._api = HfApi()
        self._revision: str | None = None

    def files(self) -> list[str]:
        with self._calling_hub(quiet=True):
            info = self._api.model_info(self.name, timeout=_HUB_TIMEOUT)
        self._revision = info.sha  # So that all files come from one commit, into one folder.
        return [sibling.rfilename for sibling in info.siblings or ()]

    def download(self, files: list[str], *, quiet: bool = False) -> list[Path]:
        if self._notify and not quiet:
            self._notify(f"Downloading {self.name} ({files[0]}). Later starts reuse it.")
        with self._calling_hub(quiet=quiet or not self._notify):
            return [
                Path(self._api.hf_hub_download(self.name, file, revision=self._revision))
                for file in files
            ]

    @contextmanager
    def _calling_hub(self, *, quiet: bool) -> Iterator[None]:
        """Keep the client's warnings off the terminal, and put its errors in our words."""
        from httpx2 import HTTPError, InvalidURL
        from huggingface_hub import errors
        from huggingface_hub.utils.tqdm import disable_progress_bars

        logger = logging.getLogger("huggingface_hub")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            with disable_progress_bars() if quiet else nullcontext():
                yield
        except errors.HFValidationError as error:
            raise ConfigError(f'"{self.name}" is no hub repository name: {error}') from error
        except (HTTPError, errors.OfflineModeIsEnabled) as error:
            raise _HubError(self.name, error) from error
        except errors.LocalEntryNotFoundError as error:
            # The client reports a refused file as one that is missing from its cache.
            raise _HubError(self.name, error.__cause__ or error) from error
        except (ValueError, OSError, InvalidURL):
            check_all_variables()
            raise
        finally:
            logger.setLevel(level)
