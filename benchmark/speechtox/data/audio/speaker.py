"""eSpeak NG, through its C interface (speak_lib.h).

The library carries state from one utterance to the next, so a batch is spoken by a fresh process: the same
batch then always gives the same samples. Run as a script, this reads requests as JSON and writes an .npz.
"""

import ctypes
import io
import json
import subprocess
import sys
from typing import TypedDict

import numpy as np

SYNCHRONOUS, DONT_EXIT, UTF8, BY_CHARACTER = 2, 0x8000, 1, 1
PARAMETERS = {"rate": 1, "pitch": 3, "range": 4}
NATIVE_RATE = 22_050  # Hz


class Request(TypedDict):
    text: str
    voice: str  # language+variant
    rate: int  # words a minute
    pitch: int  # 0 to 100
    range: int  # 0 (monotone) to 100


def speak(requests: list[Request]) -> list[np.ndarray]:
    """int16 samples at NATIVE_RATE for each request."""
    done = subprocess.run([sys.executable, "-P", __file__], input=json.dumps(requests).encode(), capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return list(np.load(io.BytesIO(done.stdout)).values())


def _speak_here(requests: list[Request]) -> list[np.ndarray]:
    import espeakng_loader

    library = ctypes.CDLL(espeakng_loader.get_library_path())
    if library.espeak_Initialize(SYNCHRONOUS, 1000, espeakng_loader.get_data_path().encode(), DONT_EXIT) != NATIVE_RATE:
        sys.exit("eSpeak NG did not start")
    library.espeak_ng_SetRandSeed(ctypes.c_long(0))
    chunks: list[bytes] = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    def collect(samples: int | None, count: int, _events: int) -> int:
        if samples:
            chunks.append(ctypes.string_at(samples, 2 * count))
        return 0

    library.espeak_SetSynthCallback(collect)
    waves = []
    for request in requests:
        if library.espeak_SetVoiceByName(request["voice"].encode()):
            sys.exit(f"eSpeak NG has no voice {request['voice']}")
        for name, parameter in PARAMETERS.items():
            library.espeak_SetParameter(parameter, dict(request)[name], 0)
        text = request["text"].encode()
        library.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, BY_CHARACTER, 0, UTF8, None, None)
        waves.append(np.frombuffer(b"".join(chunks), np.int16))
        chunks.clear()
    return waves


if __name__ == "__main__":
    archive = io.BytesIO()
    np.savez(archive, *_speak_here(json.load(sys.stdin)))
    sys.stdout.buffer.write(archive.getvalue())
