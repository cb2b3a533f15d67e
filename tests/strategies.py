import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from navinerf_core.cameras import Camera


@st.composite
def cameras(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    matrix = np.eye(4)
    mirror = draw(st.sampled_from([1, -1]))
    stretch = np.diag(rng.uniform(0.3, 3, 3) * (mirror, 1, 1))
    matrix[:3, :3] = stretch @ Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    matrix[:3, 3] = rng.normal(size=3) * 5
    width, height = draw(st.integers(1, 500)), draw(st.integers(1, 500))
    fx, fy = rng.uniform(20, 2000, 2)
    cx, cy = rng.uniform(-0.5, 1.5, 2) * (width, height)
    return Camera(matrix, fx, fy, cx, cy, width, height, draw(st.booleans()))
