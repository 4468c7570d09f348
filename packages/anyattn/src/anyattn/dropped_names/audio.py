"""What torchaudio 2.9 dropped when it left all reading and writing to torchcodec."""

from __future__ import annotations

import dataclasses
import importlib.util


@dataclasses.dataclass(eq=False)
class AudioMetaData:
    sample_rate: int
    num_frames: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def list_audio_backends() -> list[str]:
    """What `torchaudio.load` can use: FFmpeg through torchcodec, or nothing."""
    return ["ffmpeg"] if importlib.util.find_spec("torchcodec") else []


def get_audio_backend() -> None:
    """Return None, as in the last releases that had this function: there is no global backend."""


def set_audio_backend(backend: str | None) -> None:
    """Do nothing, as in the last releases that had this function."""
