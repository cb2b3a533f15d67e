"""Runs and scores each method with each seed. Results are kept, so a stopped contest goes on."""

import json
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path

import torch

from .. import slider_file
from ..devices import CPU_THREADS
from ..files import write_text
from ..progress import Progress, portion
from .judge import Judge, Rules, Scores, judge_for
from .trials import Trial

OWN = "(the model's own)"

_MOST_JUDGES = 8  # each takes most of a GB


def hold(
    judge: Judge, trials: Sequence[Trial], folder: Path, progress: Progress
) -> dict[str, list[Scores]]:
    """By method, for each seed. The trials come first and one at a time, as they are timed."""
    entries: list[tuple[str, Path | None, Path, Scores]] = []
    for index, trial in enumerate(trials):
        name = f"{str(trial.method).replace(':', '_')}_{trial.seed}"
        sliders, record = folder / f"{name}{slider_file.SUFFIX}", folder / f"{name}.cost.json"
        key = [judge.model.fingerprint, trial.count, trial.minutes, str(trial.device)]
        part = portion(progress, index / len(trials) / 2, (index + 1) / len(trials) / 2)
        costs = _kept(record, key) if sliders.exists() else None
        costs = costs or _keep(record, key, trial.run(sliders, part))
        entries.append((str(trial.method), sliders, folder / f"{name}.scores.json", costs))
    if judge.model.sliders:
        entries.append((OWN, None, folder / "own.scores.json", {}))

    due = [(path, record) for _, path, record, _ in entries if not _kept(record, judge.key(path))]
    _score_all(judge.rules, due, portion(progress, 0.5, 1))
    results: dict[str, list[Scores]] = {}
    for method, path, record, costs in entries:
        results.setdefault(method, []).append(costs | (_kept(record, judge.key(path)) or {}))
    return results


def _score_all(rules: Rules, due: list[tuple[Path | None, Path]], progress: Progress) -> None:
    """In a process for each core, as small pictures gain nothing from threads."""
    count = max(1, min(CPU_THREADS if rules.device.type == "cpu" else 1, _MOST_JUDGES, len(due)))
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, context, torch.set_num_threads, (CPU_THREADS // count,))
    try:
        left = {pool.submit(_score, rules, *each) for each in due}
        while left:
            progress(1 - len(left) / len(due), f"Scoring; {len(left)} sets of sliders are left")
            done, left = wait(left, 1)
            for future in done:
                future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _score(rules: Rules, sliders: Path | None, record: Path) -> None:
    judge = judge_for(rules)
    _keep(record, judge.key(sliders), judge.score(sliders))


def _kept(path: Path, key: Sequence[object]) -> Scores | None:
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    return saved["scores"] if saved.get("key") == key else None


def _keep(path: Path, key: Sequence[object], scores: Scores) -> Scores:
    write_text(path, json.dumps({"key": key, "scores": scores}, indent=1))
    return scores
