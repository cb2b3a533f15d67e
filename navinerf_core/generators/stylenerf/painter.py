"""Makes single pictures quickly. An edit to the upsampler's styles alone reuses the NeRF's work."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from ...progress import Progress
from ...replay import Replay
from .synthesis import Frames, Synthesis, grid, pixel_centres
from .volume import sample_foreground

_MATTE_SIDE = 128
_MATTE_ROWS_AT_ONCE = 4


@dataclass
class _Volume:
    """What the NeRF gave for the numbers `asked`."""

    asked: Tensor
    values: Tensor
    mattes: dict[bool, tuple[Tensor, Tensor]]  # the rough and the fine one, each with its steps


class Painter:
    def __init__(self, synthesis: Synthesis) -> None:
        self.synthesis = synthesis
        self._last: _Volume | None = None
        self._nerfs = Replay(self._volume), Replay(self._volume)  # without a background, and with
        self._upsampler = Replay(lambda *inputs: (synthesis.upsample(*inputs),), half=True)

    def __deepcopy__(self, seen: dict[int, object]) -> "Painter":
        return Painter(copy.deepcopy(self.synthesis, seen))

    @torch.no_grad()
    def paint(
        self,
        styles: Tensor,
        background: Tensor | None,
        frames: Frames,
        fine: bool,
        progress: Progress,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The picture [1, side, side, 3]; its matte [1, 2, N, N]; and that one's steps [N]."""
        synthesis, behind = self.synthesis, [] if background is None else [background[None]]
        given = [styles[None], frames.backs, styles.new_tensor(frames.nearness), *behind]
        # One weight is among the numbers, as training changes them all.
        parts = styles[: synthesis.settings.field_styles], *given[1:], synthesis.fg_nerf.fc_in.bias
        asked, volume = torch.cat([part.flatten() for part in parts]), self._last
        if volume is None or not volume.asked.equal(asked):
            values, matte = self._nerfs[len(behind)](*given)
            self._last = volume = _Volume(asked, values, {False: (matte, synthesis.ray_steps())})
        if fine not in volume.mattes:
            volume.mattes[fine] = self._fine_matte(styles[None], frames, progress)
        (picture,) = self._upsampler(volume.values, styles[None])
        return picture, *volume.mattes[fine]

    def _volume(
        self, styles: Tensor, backs: Tensor, nearness: Tensor, backgrounds: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        synthesis = self.synthesis
        rays = Frames(backs, nearness).rays(synthesis.settings, grid(synthesis.ray_steps()))
        values, samples = synthesis.render(styles, backgrounds, *rays)
        return values, torch.stack([1 - samples.transmittance, samples.depth], 1)

    def _fine_matte(
        self, styles: Tensor, frames: Frames, progress: Progress
    ) -> tuple[Tensor, Tensor]:
        settings, parts = self.synthesis.settings, list[Tensor]()
        steps = pixel_centres(max(_MATTE_SIDE, settings.resolution_vol), styles.device)
        at_once = len(steps) if styles.is_cuda else _MATTE_ROWS_AT_ONCE
        for rows in grid(steps).split(at_once):
            progress(len(parts) * at_once / len(steps), "Rendering")
            rays = frames.rays(settings, rows)
            samples = sample_foreground(self.synthesis.fg_nerf, settings, styles, *rays, True)
            parts.append(torch.stack([1 - samples.transmittance, samples.depth], 1))
        return torch.cat(parts, 2), steps
