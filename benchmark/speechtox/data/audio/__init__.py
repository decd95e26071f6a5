"""From files, or from transcripts, to samples."""

from speechtox.data.audio.decoding import decode, stream
from speechtox.data.audio.samples import SAMPLE_RATE

__all__ = ["SAMPLE_RATE", "decode", "stream"]
