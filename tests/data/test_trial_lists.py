"""A trial list has one style, and none of its lines is lost in silence."""

import numpy as np
import pytest

from unbraid import InputError, UnbraidWarning
from unbraid.data.templates import Templates
from unbraid.data.trial_lists import as_trial_list

pytestmark = pytest.mark.filterwarnings("error")
NUMBERED = [str(row) for row in range(8)]
PICTURES = [f"{person}/{person}_{number:04}.jpg" for person in ("Ann", "7") for number in (1, 2, 3)]


def read(tmp_path, text, names=NUMBERED):
    (tmp_path / "pairs.txt").write_text(text)
    templates = Templates(np.eye(len(names)), columns={"name": np.array(names)})
    found = as_trial_list(tmp_path / "pairs.txt", templates)
    return np.c_[found.references, found.probes, found.genuine].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1 4 0\n0 1 1\n5 0 0\n",
        "0 1 4\n1 0 1\n0 5 0\n",
        "1,4,0.0\n0,1,1.0\n5,0,0.0\n",
        "1 4 nontarget\n0 1 target\n5 0 nontarget\n",
        "# made today\nenroll,test,target\n1,4,0\n0,1,1\n5,0,0\n",
        "label img1 img2\n0 1 4\n1 0 1\n0 5 0\n",
    ],
)
def test_numbered_samples_are_not_taken_for_verdicts(tmp_path, text):
    assert read(tmp_path, text) == [[1, 4, 0], [0, 1, 1], [5, 0, 0]]


def test_lfws_style_with_a_numbered_person(tmp_path):
    text = "1\nAnn 2 1\n7 3 1\nAnn 1 7 1\n"
    assert read(tmp_path, text, PICTURES) == [[1, 0, 1], [5, 3, 1], [0, 3, 0]]


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        ("2 3 tagret\n2 3 target\n4 5 nontarget\n", NUMBERED, "Line 1 "),
        ("2 3\n2 3 1\n4 5 0\n", NUMBERED, "Line 1 "),
        ("1 2 3\n2 3 target\n4 5 nontarget\n", NUMBERED, "Line 1 "),
        ("2 3 1\n4 5 0\n1 2 3\n6 7 1\n", NUMBERED, "Line 3 "),
        ("Ann 1\nAnn 1 2\nAnn 1 7 1\n", PICTURES, "Line 1 "),
        ("x9 y9 tagret\n2 3 target\n4 5 nontarget\n", NUMBERED, "Line 1 "),
        ("x target\n2 3 target\n4 5 nontarget\n", NUMBERED, "Line 1 "),
        ("2 3 1 4 5 0\n2 3 1\n4 5 0\n", NUMBERED, "Line 1 "),
        ("Nobody 1 x\nAnn 1 2\nAnn 1 7 1\n", PICTURES, "Line 1 "),
        ("0 4 1\n1 5 0\n", NUMBERED, "both the first column and the last"),
        ("2 3 1\n#N/A 3 1\n4 5 0\n", NUMBERED, "such as '#N/A'"),
        ("nothing here\n", NUMBERED, "Line 1 "),
    ],
)
def test_a_faulty_or_ambiguous_list_is_refused(tmp_path, text, names, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, names)


def test_a_title_is_passed_over_aloud(tmp_path):
    with pytest.warns(UnbraidWarning, match="Line 1 .* title"):
        assert len(read(tmp_path, "My trials\n2 3 1\n4 5 0\n")) == 2
