"""Files as other programs export them."""

import pickle
import struct
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from unbraid import InputError, UnbraidWarning, load
from unbraid.transforms.output import write_features

BOXES = np.arange(48).reshape(12, 4).tolist()
FORMS = {
    "list": lambda row: str(row.tolist()),
    "postgres": lambda row: "{" + ",".join(map(str, row)) + "}",
    "semicolons": lambda row: ";".join(map(str, row)),
    "tuple": lambda row: str(tuple(row.tolist())),
    "arrays": lambda row: repr([row.astype("f4")]),
    "tensor": lambda row: f"tensor({row.tolist()}, device='cuda:0', grad_fn=<DivBackward0>)",
}


def saved(frame, name="e.csv"):
    (frame.to_csv if name.endswith("csv") else frame.to_parquet)(name, index=False)
    return name


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("name", ["e.csv", "e.parquet"])
def test_a_vector_column_beside_a_box(sample, form, name):
    frame = pd.DataFrame(
        {"name": sample.labels, "bbox": BOXES, "embedding": map(form, sample.values)}
    )
    sample.check(found := load(saved(frame, name)))
    assert "'bbox'" in found.notes[0]


@pytest.mark.parametrize("name", ["e.csv", "e.parquet"])
def test_which_vector_column_is_meant(sample, name):
    frame = pd.DataFrame({"label": sample.labels, "a": BOXES, "b": sample.values[:, None].tolist()})
    with pytest.raises(InputError, match="several columns of vectors: 'a', 'b'"):
        load(saved(frame, name))
    sample.check(load(name, array="b"))
    with pytest.raises(InputError, match=r"'Embedding' of .* not in a form"):
        load(saved(frame.drop(columns="b").assign(Embedding="QUJD" * 40), name))
    with pytest.raises(InputError, match="'arcface' of"):
        load(saved(frame.drop(columns="b").assign(arcface="3f" * 256), name))
    with pytest.raises(InputError, match="is empty"):
        load(saved(frame.drop(columns="b").assign(embedding=None), name))
    sample.check(load(saved(sample.frame(label=sample.labels, bbox=BOXES), name)))


def test_paths_as_identities_give_their_folders_or_a_note(sample):
    paths = [f"db/{label}/{row}.jpg" for row, label in enumerate(sample.labels)]
    sample.check(found := load(saved(sample.frame(identity=paths))))
    assert "their folders" in found.notes[0]
    flat = sample.frame(identity=[f"{row}.jpg" for row in range(12)])
    assert "labels look like file names" in load(saved(flat)).notes[0]


def test_integers_that_floats_cannot_tell_apart_are_refused():
    np.save("e.npy", np.arange(60).reshape(20, 3) + 2**62)
    with pytest.raises(InputError, match="Subtract their common offset"):
        load("e.npy")


def test_a_pickle_is_known_by_any_name():
    Path("e.dat").write_bytes(pickle.dumps([1.0]))
    with pytest.raises(InputError, match="pickled"):
        load("e.dat")


def test_labels_that_start_with_a_hash_keep_their_rows(sample):
    frame = sample.frame(label=[f"#{label}" for label in sample.labels]).assign(
        note=["", "x", "x"] * 4
    )
    sample.check(load(saved(frame)))


def test_footers_are_left_out_and_a_person_called_max_is_not(sample):
    frame = sample.frame(label=[f"p{label}" for label in sample.labels])
    for rows in (["mean", "min", "max"], ["max"]):
        footer = frame.iloc[:, 1:].agg(rows).rename(str.title).reset_index(names="label")
        sample.check(load(saved(joined := pd.concat([frame, footer]))))
        sample.check(load(saved(joined.sort_index(axis=1))))
    frame.loc[11, "label"] = "Max"
    assert load(saved(frame)).labels[-1] == "Max"


@pytest.mark.parametrize("label", ["+447710", "=A1", "'+1", "-x"])
def test_a_label_survives_a_table(sample, label):
    labels = np.array([label] * 6 + ["+447711"] * 6)
    np.savez("e.npz", embeddings=sample.values, labels=labels)
    write_features(Path("e.csv"), sample.values, load("e.npz"), overwrite=False)
    assert load("e.csv").labels.tolist() == labels.tolist()


def test_a_virtual_dataset_is_not_followed():
    layout = h5py.VirtualLayout((4, 3), "f8")
    layout[:] = h5py.VirtualSource("absent.h5", "x", (4, 3))
    with h5py.File("e.h5", "w") as file:
        file.create_virtual_dataset("embeddings", layout)
    with pytest.raises(InputError, match="in other files"):
        load("e.h5")


def test_a_sparse_matrix_of_matlab_7_3(sample):
    matrix = sparse.csc_array(np.maximum(sample.values, 0))
    with h5py.File("e.mat", "w", userblock_size=512) as file:
        group = file.create_group("X")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(12))
        group.update(
            data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8")
        )
    np.testing.assert_array_equal(load("e.mat").values, matrix.toarray())


def test_a_nested_struct(sample):
    io.savemat("e.mat", {"run": {"test": {"features": sample.values, "labels": sample.labels}}})
    sample.check(load("e.mat"))


def test_a_matlab_string_does_not_spoil_the_rest(sample):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def flags(kind):
        return element(6, struct.pack("<II", kind, 0))

    numbers = (
        flags(13) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"") + element(6, bytes(4))
    )
    names = b"".join(element(1, word) for word in (b"title", b"MCOS", b"string"))
    io.savemat("e.mat", {"X": sample.values, "labels": sample.labels})
    with Path("e.mat").open("ab") as stream:
        stream.write(element(14, flags(17) + names + element(14, numbers)))
    with pytest.warns(UnbraidWarning, match="cellstr"):
        sample.check(load("e.mat", array="X"))


def test_a_wide_record_array():
    np.save("e.npy", np.ones(3, [(f"f{number}", "f4") for number in range(1024)]))
    assert load("e.npy").values.shape == (3, 1024)


def test_a_kaldi_script_may_name_whole_files():
    Path("a.vec").write_bytes(b"\0BFV \4" + struct.pack("<I2f", 2, 1, 2))
    Path("b.vec").write_text(" [ 3 4 ]\n")
    Path("e.scp").write_text("a a.vec\nb b.vec\n")
    assert load("e.scp").values.tolist() == [[1, 2], [3, 4]]
