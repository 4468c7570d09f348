import ctypes.util

import pytest

from suitekit import best_device, require

PRELOAD = ("torchcodec.decoders",)

_GREYS = (16, 71, 126, 235)
_SIDE = 64


def write_grey_video(path):
    pixels = _SIDE * _SIDE
    frames = (b"FRAME\n" + bytes([grey]) * pixels + bytes([128]) * (pixels // 2) for grey in _GREYS)
    path.write_bytes(f"YUV4MPEG2 W{_SIDE} H{_SIDE} F4:1 Ip A1:1 C420jpeg\n".encode() + b"".join(frames))


def test_video(tmp_path):
    require("torchcodec")
    if not ctypes.util.find_library("avcodec"):
        pytest.skip("torchcodec needs FFmpeg's libraries, which this machine lacks")
    from torchcodec import decoders

    write_grey_video(tmp_path / "greys.y4m")
    decoder = getattr(decoders, "VideoDecoder", None) or decoders.SimpleVideoDecoder
    frames = decoder(str(tmp_path / "greys.y4m"))[:].to(best_device())
    assert frames.shape == (len(_GREYS), 3, _SIDE, _SIDE)
    # A video's black is 16, and its white 235.
    expected = [(grey - 16) * 255 / 219 for grey in _GREYS]
    assert frames.float().mean((1, 2, 3)).tolist() == pytest.approx(expected, abs=2)
