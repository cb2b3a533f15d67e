"""navinerf poses"""

from argparse import Namespace

from ..capture import course_npz
from ..capture.folders import NPZ, write_poses
from ..capture.posing import PoseSettings
from ..capture.shots import Capture, remarks
from ..scenes.survey import focus
from ..scenes.tour import tour
from .common import progress_bar

_NPZ_HOLD_OUT, _NPZ_TOUR = 10, 60


def pose_settings(args: Namespace) -> PoseSettings:
    return PoseSettings(args.calibration, args.tag_size, args.tags_only)


def run(args: Namespace) -> None:
    with progress_bar() as progress:
        capture = write_poses(args.photos, args.out, pose_settings(args), progress)
    for line in remarks(capture.notes, capture.dropped):
        print(line)
    count = len(capture.shots) + len(capture.held_out)
    print(f"Wrote {count} cameras to {args.out / 'transforms.json'}")
    if args.npz:
        _write_npz(capture if capture.held_out else capture.holding_out(_NPZ_HOLD_OUT), args)


def _write_npz(capture: Capture, args: Namespace) -> None:
    cameras, path = [shot.camera for shot in capture.shots], args.out / NPZ
    course_npz.write(capture, tour(cameras, focus(cameras), _NPZ_TOUR, (2, 2)), path, args.npz)
    print(f"Wrote {path}")
