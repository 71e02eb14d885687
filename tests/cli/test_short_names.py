import re

import pytest


@pytest.mark.parametrize(
    "command", [["info", "--full"], ["memory"], ["trace", "--random", "--backend", "numpy"]]
)
def test_tables_show_the_short_name(cli, corpus, command):
    shown = cli(command[0], corpus / "pytorch/bert_f32.tflite", *command[1:]).out
    assert re.search(r"\.0\.\S*self", shown)
    assert "__main__" not in shown
