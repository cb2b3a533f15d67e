"""Sharp, evenly spread frames of a video."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError
from ..photos import Photo
from ..progress import Progress
from .shots import MAX_SIDE_PX

SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm")
MAX_MINUTES = 15

_A_SECOND = 3
_FEWEST, _MOST = 50, 200


def extract_frames(path: Path, folder: Path, progress: Progress) -> list[Photo]:
    """The sharpest frame of each stretch, upright, written to `folder`."""
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
        if not video.isOpened() or count < 1:
            raise InputError(f"{path} is damaged, or is not a video. Export it again as MP4.")
        seconds = count / (video.get(cv2.CAP_PROP_FPS) or 30)
        if seconds > 60 * MAX_MINUTES:
            raise InputError(f"{path} is over the limit of {MAX_MINUTES} minutes. Trim it.")
        wanted = min(count, _MOST, max(_FEWEST, round(seconds * _A_SECOND)))
        photos = []
        for stretch in np.array_split(np.arange(count), wanted):
            progress(stretch[0] / count, "Reading the video")
            best, stride = None, -(-len(stretch) // 8)
            for number in stretch:
                if video.grab() and number % stride == 0:
                    frame = video.retrieve()[1]
                    grey = cv2.pyrDown(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
                    sharpness = cv2.Laplacian(grey, cv2.CV_32F).var()
                    if best is None or sharpness > best[0]:
                        best = (sharpness, number, frame)
            if best:
                picture = Image.fromarray(cv2.cvtColor(best[2], cv2.COLOR_BGR2RGB))
                picture.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX), Image.Resampling.LANCZOS)
                picture.save(file := folder / f"frame_{best[1]:06d}.jpg", quality=98, subsampling=0)
                photos.append(Photo(file.name, file))
        return photos
    finally:
        video.release()
