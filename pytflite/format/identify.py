"""Says what a file is when it is not a .tflite model."""

from pytflite.errors import ModelError

IDENTIFIER = b"TFL3"
ZIP_START_BYTES = 128

_CONVERT = "convert it to .tflite first"
_BY_PREFIX = {
    b"version https://git-lfs": "a Git LFS pointer: run `git lfs pull` to get the model",
    b"\x89hdf": f"a Keras HDF5 file: {_CONVERT}",
    b"<!doctype html": "an HTML page: download the raw file, not the page that shows it",
    b"<html": "an HTML page: download the raw file, not the page that shows it",
    b"\xff\xfe": "text in UTF-16: if it is C source, save it as UTF-8",
    b"\x1f\x8b": "a gzip archive: unpack it first",
    b"\x93numpy": "a NumPy array",
    b"\x89png": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"riff": "a RIFF file, such as WAV sound",
}


def require_tflite(content: bytes) -> None:
    if content[4:8] != IDENTIFIER:
        raise ModelError(f"not a .tflite model: this is {_guess(content)}")


def is_zip(start: bytes) -> bool:
    """MediaPipe puts zeros first, to align the files inside."""
    return start[:ZIP_START_BYTES].lstrip(b"\0").startswith(b"PK\x03\x04")


def _guess(content: bytes) -> str:
    if not content:
        return "an empty file"
    start = content[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for prefix, description in _BY_PREFIX.items():
        if start.startswith(prefix):
            return description
    if is_zip(content):
        if b"model.weights.h5" in content:
            return f"a Keras file: {_CONVERT}"
        return "a zip archive with no .tflite model in it"
    # Both are protocol buffers that open with a version number. A SavedModel's is always 1.
    if content.startswith(b"\x08\x01\x12"):
        return f"probably a TensorFlow SavedModel: {_CONVERT}"
    if content[:1] == b"\x08" and content[2:3] in (b"\x12", b"\x1a", b"\x28", b"\x3a"):
        return f"probably an ONNX model: {_CONVERT}"
    return f"a file whose bytes 4 to 7 are {content[4:8]!r}, not {IDENTIFIER!r}"
