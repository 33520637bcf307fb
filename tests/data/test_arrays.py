import pickle
import struct
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.io import savemat

from unbraid.data.checks import constant_columns, duplicate_rows
from unbraid.data.loading import load
from unbraid.data.templates import as_templates
from unbraid.support.errors import InputError


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def save_matlab_73(path, arrays, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            dataset = file.create_dataset(name, data=np.atleast_2d(array).T, **options)
            dataset.attrs["MATLAB_class"] = np.bytes_("double")


WRITERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.h5": save_hdf5,
    "packed.HDF5": lambda path, arrays: save_hdf5(path, arrays, compression="lzf"),
    "e.safetensors": lambda path, arrays: save_file(arrays, path),
    "v5.mat": savemat,
    "plain73.mat": save_matlab_73,
    "packed73.mat": lambda path, arrays: save_matlab_73(path, arrays, compression="lzf"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_named_arrays(sample, name):
    values, labels, groups = sample
    WRITERS[name](name, {"vecs": values, "Labels": labels, "person": groups, "mean": values[0]})
    sample.check(load(name), groups=True)


@pytest.mark.parametrize("name", WRITERS)
def test_several_matrices_need_a_choice(sample, name):
    values, labels, _ = sample
    arrays = {
        "X_train": values + 1,
        "y_train": labels[::-1] % 2,
        "X_test": values,
        "y_test": labels,
    }
    WRITERS[name](name, arrays)
    with pytest.raises(InputError, match=r"several arrays.*with array"):
        load(name)
    sample.check(load(name, array="X_test"))


@pytest.mark.parametrize("name", [*(name for name in WRITERS if name != "v5.mat"), "e.npy"])
def test_large_files_are_never_held_whole(name, monkeypatch):
    monkeypatch.setattr("unbraid.data.checks._CHUNK_CELLS", 2**14)
    monkeypatch.setattr("unbraid.data.contents._ROWS_TO_JUDGE", 64)
    monkeypatch.setattr("unbraid.data.values._MOST_BYTES_IN_MEMORY", 2**17)
    monkeypatch.setattr("unbraid.data.readers.numpy_files._SMALLEST_MAPPED_MEMBER", 2**17)
    values = np.random.default_rng(0).random((3000, 256))
    WRITERS.get(name, lambda path, arrays: np.save(path, values))(name, {"X": values})
    load(name)
    tracemalloc.start()
    found = load(name).values
    assert not len(constant_columns(found)) + len(duplicate_rows(found))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3
    assert isinstance(found, np.memmap)
    assert (found.filename is not None) == ("packed" not in name)
    np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize("form", [np.asfortranarray, lambda values: values.astype(">f8")])
def test_byte_and_axis_orders(sample, form, monkeypatch):
    monkeypatch.setattr("unbraid.data.readers.numpy_files._SMALLEST_MAPPED_MEMBER", 0)
    np.save("e.npy", form(sample.values))
    np.savez("plain.npz", form(sample.values))
    np.savez_compressed("packed.npz", form(sample.values))
    for name in ("e.npy", "plain.npz", "packed.npz"):
        sample.check(load(name), labels=False)
        assert load(name).values.dtype.isnative


def test_hdf5_chunked_by_column_and_with_text_labels(sample, monkeypatch):
    monkeypatch.setattr("unbraid.data.readers.hdf5._LARGEST_SLAB_BYTES", 100)
    with h5py.File("e.h5", "w") as file:
        file.create_dataset("set/features", data=sample.values, chunks=(12, 1))
        file["set/labels"] = [f"é{label}" for label in sample.labels]
    sample.check(load("e.h5"))
    assert load("e.h5").labels[0] == "é11"


def test_an_hdf5_group_for_each_identity(sample):
    names = [f"p{label}/{row:02}" for row, label in enumerate(sample.labels)]
    save_hdf5("e.h5", dict(zip(names, sample.values, strict=True)))
    sample.check(load("e.h5"))


def test_an_open_dataset_is_read_in_chunks_and_checked_first(sample, monkeypatch):
    monkeypatch.setattr("unbraid.data.checks._CHUNK_CELLS", 5)
    with h5py.File("e.h5", "w") as file:
        sample.check(as_templates(file.create_dataset("X", data=sample.values), sample.labels))
        with pytest.raises(InputError, match="50,000,000 rows"):
            as_templates(file.create_dataset("vast", (10**10, 512), "f4", chunks=(8, 512)))


def test_bfloat16(sample):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    tensors = {"X": torch.tensor(sample.values).bfloat16(), "y": torch.tensor(sample.labels)}
    save_file(tensors, "e.safetensors")
    sample.check(load("e.safetensors"))


def test_matlab_columns_cells_and_structs(sample):
    names = [f"p{label}" + "x" * (label % 2) for label in sample.labels]
    for labels in (names, np.array(names, object)):
        savemat("e.mat", {"features": sample.values.T, "labels": labels})
        savemat("struct.mat", {"set": {"features": sample.values.T, "labels": labels}})
        for templates in (load("e.mat"), load("struct.mat")):
            sample.check(templates)
            assert templates.labels.tolist() == names
            assert "transposed" in templates.notes[0]


def test_matlab_73_cells_of_text(sample):
    save_matlab_73("e.mat", {"X": sample.values})
    with h5py.File("e.mat", "a") as file:
        cells = file.create_dataset("labels", (1, 12), h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")
        for row, label in enumerate(sample.labels):
            text = file.create_dataset(f"#refs#/{row}", data=[[ord(c)] for c in f"p{label}"])
            text.attrs["MATLAB_class"] = np.bytes_("char")
            cells[0, row] = text.ref
    assert load("e.mat").labels.tolist() == [f"p{label}" for label in sample.labels]


def test_one_vector_and_one_array_a_sample(sample):
    np.save("one.npy", sample.values[0])
    np.savez("one.npz", embedding=sample.values[0], label=7)
    assert load("one.npy").values.shape == load("one.npz").values.shape == (1, 5)
    np.savez("each.npz", **{f"utt{row}": vector for row, vector in enumerate(sample.values)})
    sample.check(load("each.npz"), labels=False)


def test_labels_of_another_name_or_inside_the_matrix(sample):
    np.savez("e.npz", sample.values, sample.labels)
    assert "'arr_1'" in load("e.npz").notes[0]
    sample.check(load("e.npz", label_column="arr_1"))
    np.save("e.npy", np.c_[sample.labels, sample.values])
    sample.check(load("e.npy", label_column="0"))


def test_labels_of_the_wrong_length_are_refused(sample):
    np.savez("e.npz", X=sample.values, labels=sample.labels[1:])
    with pytest.raises(InputError, match=r"'labels' of e.npz has 11 entries"):
        load("e.npz")


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_pickles_are_never_opened(sample):
    traps = np.array([Trap()] * 12)
    np.save("e.npy", traps)
    np.savez("e.npz", X=sample.values, labels=traps)
    np.savez("rows.npz", rows=traps)
    for name in ("e.pkl", "e.pt", "renamed.npy"):
        Path(name).write_bytes(pickle.dumps(Trap()))
    for name in ("e.npy", "e.npz", "rows.npz", "e.pkl", "e.pt", "renamed.npy"):
        with pytest.raises(InputError, match="pickled"):
            load(name)
    np.savez("spare.npz", X=sample.values, labels=sample.labels, notes=traps)
    sample.check(load("spare.npz"))
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", WRITERS)
def test_files_that_are_cut_short_are_refused(sample, name):
    WRITERS[name](name, {"X": sample.values})
    Path(name).write_bytes(Path(name).read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        load(name)


@pytest.mark.parametrize(
    "suffix",
    ["npy", "npz", "h5", "mat", "safetensors", "parquet", "xlsx", "ark", "scp", "csv", "x"],
)
def test_noise_under_any_name_is_refused(suffix):
    Path(f"e.{suffix}").write_bytes(np.random.default_rng(0).bytes(4000))
    with pytest.raises(InputError, match=f"e.{suffix}"):
        load(f"e.{suffix}")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((10**10, 512), "50,000,000 rows"), ((10, 10**9), "16,384"), ((10**7, 512), "cut short")],
)
def test_limits_are_checked_from_the_header(shape, cause):
    with Path("e.npy").open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(InputError, match=cause):
        load("e.npy")


def test_what_cannot_be_unpacked_is_refused_at_once():
    with h5py.File("e.h5", "w") as file:
        file.create_dataset("X", (40_000_000, 16_000), "f8", chunks=(8, 16_000))
    with pytest.raises(InputError, match=r"1 TiB"):
        load("e.h5")


def test_a_full_temporary_folder_is_named(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("unbraid.data.values._MOST_BYTES_IN_MEMORY", 100)
    np.savetxt("e.txt", np.ones((10_000, 20)), "%d")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
    try:
        with pytest.raises(InputError, match=r"no room to unpack e.txt.*TMPDIR"):
            load("e.txt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_real_matlab_files_equal_their_npz(real_data):
    expected = load(real_data / "embeddings" / "faces_insightface.npz")
    found = load(
        real_data / "formats" / "LFW_10Samples_insightface.mat",
        labels=real_data / "formats" / "LFW_label_10Samples_insightface.mat",
    )
    np.testing.assert_array_equal(found.values, expected.values)
    assert found.labels.dtype.kind == "i"
    np.testing.assert_array_equal(np.unique(found.labels, return_inverse=True)[1], expected.labels)


def test_the_real_kaldi_archive(real_data):
    path = real_data / "formats" / "ES2005a.ark"
    values = load(path).values
    assert values.shape == (1025, 256)
    assert values[-1].tolist() == list(struct.unpack("<256f", path.read_bytes()[-1024:]))
