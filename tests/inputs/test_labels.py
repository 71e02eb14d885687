from pathlib import Path

import pytest

from pytflite import UsageError
from pytflite.inputs.labels import labels_for, read_label_lines


def read(content, classes=3):
    Path("labels.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return labels_for(read_label_lines("labels.txt"), classes)


@pytest.mark.parametrize(
    "content",
    [
        "cat\n2 dogs, big\nému",
        "\ufeffcat\r\n2 dogs, big\r\nému\r\n\r\n",
        "cat \r2 dogs, big\r ému\r",
        "\ncat\n\n2 dogs, big\n\nému\n",
        "0 cat\n1  2 dogs, big\n2\tému\n",
        "2: ému\n\n0: cat\n1:2 dogs, big\n",
    ],
)
def test_the_ways_that_people_save_labels(content):
    assert read(content) == {0: "cat", 1: "2 dogs, big", 2: "ému"}


def test_a_spreadsheet():
    Path("l.csv").write_text('index,name\n"1","2 dogs, big",\n,,\n0,cat,\n2.0,ému,\n', "utf-8")
    assert labels_for(read_label_lines("l.csv"), 3) == {0: "cat", 1: "2 dogs, big", 2: "ému"}


def test_a_missing_index_is_stated(caplog):
    assert read("2 a\n1 b\nc")[0] == "2 a"
    assert "'c' is not" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["1 finger", "2 fingers", "3 fingers"],
        ["0 fingers", "1 finger", "2 fingers"],
        ["2 fingers", "0 fingers", "1 finger"],
        ["50 cents", "1 euro", "2 euros"],
        ["2 wheels", "2 legs", "1 hump"],
    ],
)
def test_a_name_may_begin_with_a_number(names):
    assert read("\n".join(names)) == dict(enumerate(names))


def test_indices_may_skip_classes_whose_number_is_not_known():
    assert labels_for(["0 person", "12 stop sign"], None) == {0: "person", 12: "stop sign"}


def test_numbers_alone_are_names():
    assert read("10\n20\n30\n") == {0: "10", 1: "20", 2: "30"}


def test_a_blank_line_keeps_its_place_if_the_count_says_so(caplog):
    assert read("cat\n\ndog\n") == {0: "cat", 2: "dog"}
    assert "blank" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\nb\n", "2 labels for 3 classes.*background"),
        ("name\na\nb\nc\n", "heading"),
        ("1: a\n2: b\n3: c\n", "classes are 0 to 2"),
        ("1 finger\n2 fingers\n", "2 labels for 3 classes"),
        ("Count\n1 finger\n2 fingers\n3 fingers\n", "heading"),
        ("0 a\n0 b\n", "share index 0"),
        ("\n\n", "no labels"),
        ("a\nb\nc".encode("utf-16"), "UTF-8"),
        ("a\nb\nc".encode("utf-16-le"), "UTF-8"),
        ("a\nb\né".encode("cp1252"), "UTF-8"),
    ],
)
def test_labels_that_would_be_misread_are_refused(content, cause):
    with pytest.raises(UsageError, match=cause):
        read(content)
