"""Fetches one of the StyleNeRF authors' checkpoints from Hugging Face, into its usual cache."""

import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tqdm import tqdm

from ...errors import InputError
from ...limits import STYLENERF_REPOSITORY
from ...progress import Progress


def fetch(name: str, progress: Progress) -> Path:
    """It runs in a thread of its own, so that a stalled connection cannot hold up a cancel."""
    counts: dict[int, tuple[int, int]] = {}
    stop, result = threading.Event(), Future[Any]()

    class Counter(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})
            self.update(0)

        def update(self, n: int = 1) -> None:
            if stop.is_set():
                raise InterruptedError
            self.n += n
            counts[id(self)] = (self.n, self.total or 0)

    def work() -> None:
        try:
            result.set_result(
                hf_hub_download(STYLENERF_REPOSITORY, f"{name}.pkl", tqdm_class=Counter)
            )
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        while not wait([result], 0.1).done:
            have, total = max(list(counts.values()), default=(0, 0))
            text = f"Downloading, {have / 1e6:.0f} of {total / 1e6:.0f} MB"
            progress(have / total if total else 0, text if total else "Connecting to Hugging Face")
    finally:
        stop.set()
    if error := result.exception():
        raise InputError(
            f"{name}.pkl could not be downloaded ({str(error).strip().partition(chr(10))[0]}). "
            f"Get it from huggingface.co/{STYLENERF_REPOSITORY}, and import that file."
        ) from error
    return Path(result.result())
