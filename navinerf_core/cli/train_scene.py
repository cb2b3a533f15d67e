"""navinerf train-scene"""

from argparse import Namespace

from ..capture.shots import remarks
from ..devices import pick_device
from ..progress import portion
from ..runs import checkpoint_for, files_of
from ..scenes.training import capture_for, train
from .common import progress_bar
from .poses import pose_settings


def run(args: Namespace) -> None:
    device, checkpoint = pick_device(args.device), checkpoint_for(args.out)
    if checkpoint.exists():
        print(f"Resuming from {checkpoint}")
    with progress_bar() as progress:
        capture = capture_for(args.data, args.out, pose_settings(args), portion(progress, 0, 0.1))
        if args.hold_out:
            capture = capture.holding_out(args.hold_out)
        for line in remarks(capture.notes, capture.dropped):
            print(line, flush=True)
        rest = portion(progress, 0.1, 1)
        scene, history = train(capture, args.out, args.minutes, args.method, device, rest)
    for line in remarks([], scene.layout.dropped[len(capture.dropped) :]):
        print(line)
    print(f"Trained on {len(scene.cameras)} photos: {history.summary()}")
    print(f"Wrote {args.out}, and its report to {files_of(args.out)}")
