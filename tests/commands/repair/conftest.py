import pytest

import pytflite


@pytest.fixture
def mend(tmp_path):
    """Repairs a pair. Gives the result, and the file's bytes if one was written."""

    def run(original, damaged, samples, **keywords):
        output = tmp_path / "mended.tflite"
        output.unlink(missing_ok=True)
        result = pytflite.repair(original, damaged, samples, output, **keywords)
        assert output.exists() == (result.output is not None)
        return result, output.read_bytes() if result.output else None

    return run
