"""The tutorial's commands print what it shows. After a change of wording, copy the new output into it."""

import re

import pytest

from tests.tutorial.pictures import PICTURES
from tests.tutorial.reader import Reader, pattern_of


@pytest.mark.timeout(600)  # teaching trains at idle priority, and so waits for every other test
def test_the_tutorial_can_be_followed(tmp_path):
    pictures = []
    with Reader(tmp_path) as reader:
        reader.follow(pictures.append)
    assert pictures == list(PICTURES)


def test_shown_output_matches_only_itself_apart_from_what_varies():
    pattern = pattern_of(["op10: 1 acknowledged; …", "…", "  alarm 43: position 3"])
    assert re.fullmatch(pattern, "op10: 1 acknowledged; green\nmore\nmore\n  alarm 57: position 3\n")
    assert not re.fullmatch(pattern, "op10: 2 acknowledged; green\n  alarm 57: position 3\n")
    assert not re.fullmatch(pattern, "op10: 1 acknowledged; green\n  alarm 57: position 4\n")
