"""Draws a picture with depth into the viewport, so that it and meshes hide each other.

The picture stands where its camera saw it, in the model's space. While the next is on its way, it
therefore moves with the object and with the view.
"""

from functools import cache
from typing import Any

import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from .lens import corner_rays, in_camera_space
from .previews import Frame

_VERTEX = """
void main() {
  uv = corner;
  on_card = position;
  along = direction;
  gl_Position = clip_from_model * vec4(position, 1.0);
  gl_Position.z = 0.0;
}
"""

# Filters by hand: colour in linear light with premultiplied alpha, depth from one texel only.
_FRAGMENT = """
void main() {
  ivec2 size = textureSize(colours, 0);
  vec2 at = uv * vec2(size) - 0.5;
  vec2 part = fract(at);
  vec4 total = vec4(0.0);
  float heaviest = 0.0;
  float depth = 0.0;
  for (int i = 0; i < 4; i++) {
    ivec2 side = ivec2(i % 2, i / 2);
    ivec2 texel = clamp(ivec2(floor(at)) + side, ivec2(0), size - 1);
    vec2 share = mix(1.0 - part, part, vec2(side));
    vec4 srgb = texelFetch(colours, texel, 0);
    vec3 curved = pow((srgb.rgb + 0.055) / 1.055, vec3(2.4));
    vec3 light = mix(srgb.rgb / 12.92, curved, step(vec3(0.04045), srgb.rgb));
    float weight = share.x * share.y * srgb.a;
    total += weight * vec4(light, 1.0);
    if (weight > heaviest) {
      heaviest = weight;
      depth = texelFetch(depths, texel, 0).r;
    }
  }
  vec4 clip = clip_from_model * vec4(on_card + (depth - card_depth) * along, 1.0);
  if (total.a < 0.02 || abs(clip.z) > clip.w) {
    discard;
  }
  gl_FragDepth = 0.5 + 0.5 * clip.z / clip.w;
  colour = total;
}
"""


@cache
def _shader() -> Any:
    types: Any = gpu.types
    between = types.GPUStageInterfaceInfo("navinerf_billboard")
    between.smooth("VEC2", "uv")
    between.smooth("VEC3", "on_card")
    between.smooth("VEC3", "along")
    info = types.GPUShaderCreateInfo()
    info.push_constant("MAT4", "clip_from_model")
    info.push_constant("FLOAT", "card_depth")
    info.sampler(0, "FLOAT_2D", "colours")
    info.sampler(1, "FLOAT_2D", "depths")
    info.vertex_in(0, "VEC3", "position")
    info.vertex_in(1, "VEC3", "direction")
    info.vertex_in(2, "VEC2", "corner")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "colour")
    if hasattr(info, "depth_write"):  # Metal and Vulkan need telling
        info.depth_write("ANY")
    info.vertex_source(_VERTEX)
    info.fragment_source(_FRAGMENT)
    return gpu.shader.create_from_info(info)


def _texture(values: Any, layout: str) -> Any:
    types: Any = gpu.types
    data = types.Buffer("FLOAT", values.size, np.ascontiguousarray(values, np.float32).ravel())
    return types.GPUTexture(values.shape[1::-1], format=layout, data=data)


class Billboard:
    def __init__(self, frame: Frame, low: Any, high: Any) -> None:
        self.frame = frame
        self._colours = _texture(frame.arrays["rgba"] * np.float32(1 / 255), "RGBA16F")
        self._depths = _texture(frame.arrays["depth"], "R32F")
        centre_depth = -float(in_camera_space(frame.view, low, high)[:, 2].mean())
        self._card_depth = max(centre_depth, frame.view.near)
        origins, directions = corner_rays(frame.view)
        content: Any = {
            "position": (origins + self._card_depth * directions).tolist(),
            "direction": directions.tolist(),
            "corner": [(0, 0), (1, 0), (0, 1), (1, 1)],
        }
        self._batch: Any = batch_for_shader(_shader(), "TRI_STRIP", content)

    def draw(self, clip_from_model: Any) -> None:
        shader = _shader()
        shader.bind()
        shader.uniform_float("clip_from_model", clip_from_model)
        shader.uniform_float("card_depth", self._card_depth)
        shader.uniform_sampler("colours", self._colours)
        shader.uniform_sampler("depths", self._depths)
        gpu.state.depth_test_set("LESS_EQUAL")
        gpu.state.depth_mask_set(True)
        gpu.state.blend_set("ALPHA_PREMULT")
        self._batch.draw(shader)
        gpu.state.blend_set("NONE")
        gpu.state.depth_mask_set(False)
        gpu.state.depth_test_set("NONE")
