"""Downloads through huggingface_hub, which caches them and obeys HF_HUB_OFFLINE."""

import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import FileMetadataError

from workshop_utils.errors import WorkshopError, summarize_error

# huggingface_hub imports tqdm.auto, which warns in a notebook without ipywidgets.
warnings.filterwarnings("ignore", "IProgress not found")


def find_cached_file(repository: str, filename: str) -> Path | None:
    path = huggingface_hub.try_to_load_from_cache(repository, filename)
    return Path(path) if isinstance(path, str) else None


def call_with_timeout[T](function: Callable[[], T], timeout: float) -> T:
    """Limit the total time. A socket's timeout restarts with every byte received."""
    result: Future[T] = Future()

    def run_function() -> None:
        try:
            result.set_result(function())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run_function, daemon=True).start()
    return result.result(timeout)


def download_file(
    repository: str, filename: str, timeout: float, is_large: bool = False
) -> Path:
    """Return the path of a cached file, downloading it first if necessary.

    timeout covers the whole download, or for a large file only the first response.
    """
    if path := find_cached_file(repository, filename):
        return path

    def request_metadata() -> None:
        # Unlike the download, this request is not retried, so it fails with the cause.
        url = huggingface_hub.hf_hub_url(repository, filename)
        huggingface_hub.get_hf_file_metadata(url, token=False, timeout=timeout)

    def download() -> Path:
        request_metadata()
        return Path(huggingface_hub.hf_hub_download(repository, filename, token=False))

    try:
        if not is_large:
            return call_with_timeout(download, timeout)
        call_with_timeout(request_metadata, timeout)
        return download()
    except Exception as error:
        cause = summarize_error(error)
        remedy = "Check the network and the disk space, then try again"
        if constants.HF_HUB_OFFLINE:
            cause, remedy = "HF_HUB_OFFLINE is set", "Unset it, then try again"
        elif isinstance(error, TimeoutError):
            cause = f"timed out after {timeout:g} s"
        elif isinstance(error.__cause__, FileMetadataError):
            cause = "another server responded, such as a Wi-Fi login page"
            remedy = "Sign in to the network, or check HF_ENDPOINT, then try again"
        elif isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
            remedy = "Set HF_HOME to a writable directory, then try again"
        raise WorkshopError(
            f"Could not download {filename} of {repository} from {constants.ENDPOINT}: "
            f"{cause}. {remedy}."
        ) from None
