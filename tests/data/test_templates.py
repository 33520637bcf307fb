from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from unbraid.data.checks import constant_columns, duplicate_rows
from unbraid.data.templates import as_templates
from unbraid.support.errors import InputError


def test_an_array_is_neither_copied_nor_converted(sample):
    values = sample.values.astype(np.float16)
    templates = as_templates(values, sample.labels)
    assert np.shares_memory(templates.values, values)
    assert (templates.values.dtype, templates.notes) == (np.float16, ())
    assert as_templates(templates) is templates


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        list,
        sparse.csr_array,
        pd.DataFrame,
        lambda values: values[:, None, :],
        lambda values: values[:, :, None, None],
        lambda values: values.astype(">f4"),
        lambda values: values.astype(np.longdouble),
        lambda values: values.astype(object),
        lambda values: pd.Series(list(values)),
        lambda values: pd.DataFrame(values).astype("Float64"),
        lambda values: pd.DataFrame(values).astype(str),
    ],
)
def test_forms_of_a_matrix(sample, form):
    templates = as_templates(form(sample.values), sample.labels)
    sample.check(templates)
    assert templates.values.dtype in (np.float32, np.float64)


def test_tensors_with_gradients_and_bfloat16(sample):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(sample.values, dtype=torch.bfloat16, requires_grad=True)
    sample.check(as_templates(tensor, torch.tensor(sample.labels)))
    sample.check(as_templates(list(tensor), sample.labels))


@pytest.mark.parametrize(
    "form",
    [
        lambda labels: labels[:, None].astype(float),
        lambda labels: labels.astype("S"),
        lambda labels: pd.Series(labels).astype(str).astype("category"),
        lambda labels: pd.DataFrame({"who": labels}),
        lambda labels: [(label // 10, label % 10) for label in labels.tolist()],
        lambda labels: [2**70 + label for label in labels.tolist()],
        lambda labels: [label if label % 2 else str(label) for label in labels.tolist()],
    ],
)
def test_forms_of_labels(sample, form):
    templates = as_templates(sample.values, form(sample.labels))
    sample.check(templates)
    assert templates.labels.dtype.kind in "iU"


@pytest.mark.parametrize("name", ["label", "Identity", "SUBJECT", "id", "Speaker ID", "person_id"])
def test_a_frames_label_column_is_recognised(sample, name):
    frame = sample.frame(**{name: sample.labels})
    for form in (frame, frame.set_index(name), frame.to_records(index=False), pa.table(frame)):
        templates = as_templates(form)
        sample.check(templates)
        assert (templates.feature_names, templates.notes) == (("f0", "f1", "f2", "f3", "f4"), ())


def test_sample_ids_persons_and_labels_are_told_apart(sample):
    frame = sample.frame(id=range(12), Person=sample.groups, label=sample.labels)
    templates = as_templates(frame)
    sample.check(templates, groups=True)
    assert "'id'" in templates.notes[0]


def test_columns_by_name_and_a_column_of_vectors(sample):
    frame = pd.DataFrame({"a": sample.labels, "b": sample.groups, "v": list(sample.values)})
    sample.check(as_templates(frame, "a", "B"), groups=True)


def test_rival_label_columns_are_refused_unless_they_agree(sample):
    sample.check(as_templates(sample.frame(label=sample.labels, name=sample.labels.astype(str))))
    with pytest.raises(InputError, match=r"'subject', 'finger'.*with labels"):
        as_templates(sample.frame(subject=sample.groups, finger=sample.labels % 10))


def test_whole_numbers_under_an_unknown_name_are_never_silently_features(sample):
    templates = as_templates(sample.frame(who=sample.labels))
    sample.check(templates, labels=False)
    assert "'who'" in templates.notes[0]
    kept = as_templates(np.c_[sample.values, sample.labels])
    assert kept.values.shape == (12, 6)
    assert "'5'" in kept.notes[0]


def test_quantised_and_dead_features_raise_no_note(sample):
    assert not as_templates((sample.values * 64).astype(np.int8)).notes
    assert not as_templates(np.c_[sample.values, np.zeros(12)]).notes


def test_labels_that_differ_only_in_case_get_a_note():
    assert "'Ann' and 'ann'" in as_templates(np.eye(3), ["Ann", "ann", "Bo"]).notes[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2], [3, np.nan]],), "NaN in row 1 .* column 1"),
        (([[1, -np.inf], [3, 4]],), "infinity in row 0"),
        ((pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, "x"]}),), "row 2 .* column b"),
        (([[1, 2], [3]],), "ragged: row 1"),
        ((pd.DataFrame({"v": [[1, 2], [3]]}),), "ragged: row 1"),
        (([1.0, 2.0, 3.0],), "single vector"),
        ((np.ones((0, 3)),), "empty"),
        ((np.ones((2, 3, 4)),), "Reshape"),
        ((np.ones((2, 2), complex),), "real numbers"),
        (([["a", "b"], ["c", "d"]],), "text"),
        (("embeddings.npz",), r"unbraid\.load"),
        ((np.ma.masked_equal(np.eye(2), 0),), "masked"),
        ((np.broadcast_to(0.0, (2, 20_000)),), "limit is 16,384"),
        ((np.broadcast_to(0.0, (10**9, 2)),), "50,000,000 rows"),
        ((np.ones((3, 2)), [1, 2, 3, 4]), "4 entries.* 3 rows"),
        ((np.ones((3, 2)), [1, 2]), "transpose"),
        ((np.ones((3, 2)), np.eye(3)), "one-hot"),
        ((np.ones((3, 2)), [1, np.nan, 2]), "no value for row 1"),
        ((np.ones((3, 2)), ["a", "b", np.nan]), "no value for row 2"),
        ((np.ones((3, 2)), [1, None, 2]), "no value for row 1"),
        ((np.ones((3, 2)), [1, 1, 2], [5, 6, 6]), "Identity '1' is in two groups"),
        ((np.ones((3, 2)), None, [5, 6, 6]), "Groups need labels"),
    ],
)
def test_bad_input_is_refused_with_its_place(arguments, cause):
    with pytest.raises(InputError, match=cause):
        as_templates(*arguments)


def test_changed_templates_are_checked_again(sample):
    templates = as_templates(sample.values, sample.labels)
    sample.check(as_templates(templates, groups=sample.groups), groups=True)
    with pytest.raises(InputError, match="NaN"):
        as_templates(replace(templates, values=sample.values * np.nan))
    with pytest.raises(InputError, match=r"only 12 rows.* at least 20"):
        as_templates(templates, min_rows=20)


def test_constant_columns_and_duplicate_rows_across_chunks(monkeypatch):
    monkeypatch.setattr("unbraid.data.checks._CHUNK_CELLS", 20)
    values = np.random.default_rng(0).integers(-1, 2, (80, 6)).astype(float)
    values[:, [1, 4]] = 7
    values[-1, 4] = 8
    values[::2] *= np.where(values[::2] == 0, -1, 1)
    assert constant_columns(values).tolist() == [1]
    expected = np.flatnonzero(pd.DataFrame(values).duplicated())
    assert len(expected)
    assert duplicate_rows(np.asfortranarray(values)).tolist() == expected.tolist()
