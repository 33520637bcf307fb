"""Labels in a second file, and the formats that name each sample."""

import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unbraid.data.loading import load
from unbraid.support.errors import InputError

KEYS = [f"utt{row}" for row in range(12)]


def lines(*columns, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def write(name, text):
    Path(name).write_text(text)
    return name


@pytest.fixture
def matrix(sample):
    np.save("e.npy", sample.values)
    return "e.npy"


@pytest.mark.parametrize(
    "text",
    [
        lambda labels: lines(labels),
        lambda labels: lines(f"{label:.18e}" for label in labels),
        lambda labels: lines(f"Ann Lee {label}" for label in labels),
        lambda labels: "Subject ID\n" + lines(f"Lee {label}" for label in labels),
        lambda labels: "who\n" + lines(labels),
        lambda labels: "\ufeffMy labels\n\nLABEL\n" + lines(labels) + "\n\n",
        lambda labels: " ".join(map(str, labels)),
        lambda labels: str(labels.tolist()),
        lambda labels: str([f"p{label}" for label in labels]),
        lambda labels: pd.Series(labels).to_csv(),
        lambda labels: pd.Series(labels).to_csv(index=False),
        lambda labels: pd.DataFrame({"file": KEYS, "who": labels}).to_csv(sep=";"),
        lambda labels: lines(KEYS, labels, separator=" "),
    ],
)
def test_text_files(sample, matrix, text):
    sample.check(load(matrix, labels=write("labels.txt", text(sample.labels))))


def test_other_formats_and_groups_beside_the_labels(sample, matrix):
    frame = pd.DataFrame({"identity": sample.labels, "Person": sample.groups})
    frame.to_csv("l.csv")
    frame.to_excel("l.xlsx")
    frame.to_parquet("l.parquet")
    np.savez("l.npz", **frame)
    for name in ("l.csv", "l.xlsx", "l.parquet", "l.npz"):
        sample.check(load(matrix, labels=name), groups=True)
    np.save("l.npy", sample.labels)
    np.save("g.npy", sample.groups)
    sample.check(load(matrix, labels="l.npy", groups="g.npy"), groups=True)


def test_json(sample, matrix):
    labels = sample.labels.tolist()
    sample.check(load(matrix, labels=write("l.json", json.dumps(labels, indent=1))))
    write_archive(sample.values)
    by_key = dict(zip(KEYS[::-1], labels[::-1], strict=True))
    assert load("e.ark", labels=write("l.json", json.dumps(by_key))).labels.tolist() == labels
    with pytest.raises(InputError, match="list of labels"):
        load(matrix, labels=write("l.json", "[[1, 2]]"))


def test_a_json_object_that_can_only_go_by_order_says_so(sample, matrix):
    by_row = dict(enumerate(sample.labels.tolist()))
    assert not load(matrix, labels=write("l.json", json.dumps(by_row))).notes
    as_text = json.dumps({str(row): label for row, label in by_row.items()}, sort_keys=True)
    assert "in the order" in load(matrix, labels=write("l.json", as_text)).notes[0]


def test_names_of_samples_are_not_taken_for_labels(matrix):
    with pytest.raises(InputError, match="only names the samples"):
        load(matrix, labels=write("l.csv", "file,label\n" + lines(KEYS, [""] * 12)))


def test_sessions_are_not_taken_for_labels(matrix):
    name = write("l.csv", "file,label,session\n" + lines(KEYS, [""] * 12, [1, 2] * 6))
    with pytest.raises(InputError, match="only names the samples"):
        load(matrix, labels=name)


def test_columns_by_name(sample, matrix):
    name = write("l.csv", "Hand,Owner\n" + lines(sample.labels, sample.groups))
    with pytest.raises(InputError, match=r"'Hand', 'Owner'.*label_column"):
        load(matrix, labels=name)
    sample.check(load(matrix, labels=name, label_column="hand", group_column="owner"), groups=True)


def test_groups_by_identity(sample):
    np.savez("e.npz", X=sample.values, y=sample.labels)
    for header in ("", "identity,person\n"):
        name = write("g.csv", header + lines(sample.labels[::-2], sample.groups[::-2]))
        sample.check(load("e.npz", groups=name), groups=True)


def test_a_shared_column_puts_labels_in_order(sample):
    sample.frame(file=KEYS).to_csv("e.csv")
    pd.DataFrame({"path": KEYS[::-1], "label": sample.labels[::-1] ** 2}).to_csv("l.csv")
    assert load("e.csv", labels="l.csv").labels.tolist() == (sample.labels**2).tolist()


def test_a_wrong_count_is_refused(sample, matrix):
    for labels in (sample.labels[1:], [*sample.labels, 40]):
        with pytest.raises(InputError, match=f"l.txt has {len(labels)} entries.* 12 rows"):
            load(matrix, labels=write("l.txt", lines(labels)))


def kaldi_entry(vector, kind):
    if kind == "text":
        return f" [ {' '.join(map(str, vector))} ]\n".encode()
    rows = struct.pack("<bi", 4, 1) * kind.endswith("M")
    data = vector.astype("<f4" if kind[0] == "F" else "<f8").tobytes()
    return f"\0B{kind} ".encode() + rows + struct.pack("<bi", 4, len(vector)) + data


def write_archive(values, kind="FV"):
    data, script = b"", ""
    for key, vector in zip(KEYS, values, strict=True):
        data += f"{key} ".encode()
        script += f"{key} exp/xvectors/e.ark:{len(data)}\n"
        data += kaldi_entry(vector, kind)
    Path("e.ark").write_bytes(data)
    write("e.scp", script)


@pytest.mark.parametrize("kind", ["FV", "DV", "FM", "text"])
def test_kaldi_with_an_utt2spk_in_another_order(sample, kind):
    write_archive(sample.values, kind)
    sample.check(load("e.ark"), labels=False)
    write("utt2spk", lines(["spare", *KEYS[::-1]], [0, *sample.labels[::-1]], separator=" "))
    for name in ("e.ark", "e.scp"):
        assert load(name).labels.tolist() == sample.labels.tolist()
        sample.check(load(name, labels="utt2spk"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([*KEYS[:-1], "other"], "no entry for 'utt11'"),
        ([key.upper() for key in KEYS], "such as 'utt0'"),
        ([*KEYS, "utt0"], "differing entries"),
    ],
)
def test_an_utt2spk_that_does_not_fit_is_refused(sample, keys, cause):
    write_archive(sample.values)
    with pytest.raises(InputError, match=cause):
        load("e.ark", labels=write("map", lines(keys, range(len(keys)), separator=" ")))


def test_kaldi_commands_frames_and_stumps_are_refused(sample):
    with pytest.raises(InputError, match="never run"):
        load(write("pipe.scp", "utt0 touch sprung |\n"))
    assert not Path("sprung").exists()
    with pytest.raises(InputError, match="matrix of frames"):
        load(write("frames.ark", "utt0  [\n 1 2\n 3 4 ]\n"))
    write_archive(sample.values)
    Path("e.ark").write_bytes(Path("e.ark").read_bytes()[:-3])
    with pytest.raises(InputError, match=r"'utt11' of e.ark is cut short"):
        load("e.ark")


def write_folder(names, values):
    for name, vector in zip(names, values, strict=True):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        np.save(Path("set", name), vector[None])
    write("set/._hidden.npy", "not an array")


def test_a_folder_for_each_identity(sample):
    write_folder([f"{label}/{row}" for row, label in enumerate(sample.labels)], sample.values)
    sample.check(load("set"))


def test_nested_folders_need_a_choice(sample):
    names = [f"{label // 10}/{label % 10}/{row}" for row, label in enumerate(sample.labels)]
    write_folder(names, sample.values)
    with pytest.raises(InputError, match="label_column top"):
        load("set")
    sample.check(load("set", label_column="folder", group_column="top"), groups=True)


def test_a_flat_folder_with_labels_by_file_name(sample):
    write_folder([f"{row:03}" for row in range(12)], sample.values)
    for names in ([f"{row:03}" for row in range(12)], [f"{row:03}.jpg" for row in range(12)]):
        name = write("l.csv", "file,label\n" + lines(names[::-1], sample.labels[::-1]))
        assert load("set", labels=name).labels.tolist() == sample.labels.tolist()
    np.save("set/012.npy", np.ones(4))
    with pytest.raises(InputError, match=r"'012.npy' has 4 values"):
        load("set")


def test_a_label_that_is_also_the_name_of_a_role_does_not_make_a_header(sample):
    np.save("e.npy", sample.values)
    lines = [f"{label},{'index' if label % 2 else 'ring'},2024\n" for label in sample.labels]
    Path("who.csv").write_text("label,kind,session\n" + "".join(lines))
    assert load("e.npy", labels="who.csv").labels.tolist() == sample.labels.tolist()
