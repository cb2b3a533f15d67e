"""The ways to find sliders, by name. Importing this does not import PyTorch."""

from dataclasses import dataclass

from ..errors import InputError

DEFAULT = "navinerf"
BASELINES = ("outer-only", "sefa", "ganspace")
NAMES = (DEFAULT, "paper", *BASELINES)
ABLATIONS = {  # each with the method that it alters
    "no-navigation": DEFAULT,
    "no-locality": DEFAULT,
    "all-layers": "paper",
    "w-space": "paper",
    "no-synergy": "paper",
}


@dataclass(frozen=True)
class Method:
    name: str = DEFAULT
    ablation: str | None = None

    def __post_init__(self) -> None:
        if self.name not in NAMES:
            raise InputError(f"There is no method {self.name!r}. There are: {', '.join(NAMES)}.")
        if self.ablation and ABLATIONS.get(self.ablation) != self.name:
            raise InputError(f"{self.ablation} is not an ablation of the method {self.name}.")

    def __str__(self) -> str:
        return f"{self.name}:{self.ablation}" if self.ablation else self.name


EVERY = tuple(
    Method(name, ablation)
    for name in NAMES
    for ablation in (None, *(key for key, altered in ABLATIONS.items() if altered == name))
)
