"""Gradients for one batch, whether `python -m tests.teamwork` has one process or several."""

import sys
from dataclasses import replace
from pathlib import Path

import torch

from navinerf_core import team
from navinerf_core.adversarial.album import Album
from navinerf_core.adversarial.recipes import PRESETS
from navinerf_core.adversarial.trainer import Trainer, untrained
from navinerf_core.navigation.guided import GuidedSearch
from navinerf_core.navigation.snapshots import Snapshots
from navinerf_core.navigation.space import StyleSpace
from navinerf_core.progress import silent

_NARROW = {"resolution_vol": 8, "rgb_out_dim": 12, "channel_max": 12, "w_dim": 16, "z_dim": 16}
TINY = replace(
    PRESETS["small"],
    settings=PRESETS["small"].settings.model_copy(update=_NARROW),
    part=4,
    mixing=0.5,
    critic_channels=(256, 24),
)


def trainer_for(photos, recipe=TINY, device="cpu"):
    side, own = recipe.settings.img_resolution, team.share(recipe.parts)
    album = Album(photos, side, recipe.parts, own, photos.parent, silent)
    torch.manual_seed(0)
    return Trainer(recipe, untrained(recipe.settings).to(device), album)


def flat(*networks):
    weights = [weight for network in networks for weight in network.parameters()]
    return torch.cat([weight.grad.flatten() for weight in weights if weight.grad is not None])


def gradients(photos):
    """Of a step that is half grown, augmented and penalised; and of a step of discovery."""
    trainer = trainer_for(photos)
    trainer.dtype, trainer.chance = torch.float32, 0.5
    trainer.grow(0.13)
    trainer.find_gradients(team.share(TINY.parts), penalised=True)

    generator = trainer.average()
    search = GuidedSearch(StyleSpace(generator, 0), Snapshots(generator), 4, None)
    torch.manual_seed(0)
    navigator, parts = search._started(), team.share(2)
    for part in parts:
        team.seed_part(part)
        navigator._seated = None
        navigator.add_gradients(4, 1 / len(parts), part == parts[-1])
    return flat(trainer.generator), flat(trainer.critic), flat(navigator._parts)


if __name__ == "__main__":
    with team.joined(torch.device("cpu")):
        torch.save(gradients(Path(sys.argv[1])), f"{sys.argv[2]}/{team.rank()}.pt")
