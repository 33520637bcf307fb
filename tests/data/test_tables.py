import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from unbraid.data.loading import load
from unbraid.data.readers.delimited import read_text_table
from unbraid.data.templates import as_templates
from unbraid.support.errors import InputError


def loaded(text, **options):
    Path("e.csv").write_bytes(text.encode())
    return load("e.csv", **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": "|"},
        {"sep": ";", "decimal": ","},
        {"decimal": ","},
        {"quoting": 1, "lineterminator": "\r\n"},
        {"float_format": "%.8E"},
        {"index_label": False},
    ],
)
@pytest.mark.parametrize("index", [False, True])
def test_as_pandas_writes_them(sample, options, index):
    frame = sample.frame(Label=[f"Lee, A {n}" for n in sample.labels], person=sample.groups)
    templates = loaded(frame.to_csv(index=index, **options))
    sample.check(templates, groups=True)
    assert len(templates.notes) == index


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: "Embeddings, March 2024\n\n" + text,
        lambda text: "Embeddings,,,,,\n,,,,,\n" + text + ",,,,,\n",
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: "# " + text + "# end\n",
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", ",\r"),
        lambda text: text.replace(",", " , ").replace("-", "−"),
        lambda text: text.replace("\n21,", "\n" + text.partition("\n")[0] + "\n21,", 1),
        lambda text: text + "Total,1.5,2.5,3.5,4.5,5.5\n",
        lambda text: text.replace("f0,f1,f2,f3,f4", "0,1,2,3,4"),
    ],
)
def test_as_people_save_them(sample, change):
    templates = loaded(change(sample.frame(label=sample.labels).to_csv(index=False)))
    sample.check(templates)
    assert templates.labels.tolist() == sample.labels.tolist()


def test_numbered_header_and_shuffled_index_are_not_data(sample):
    frame = pd.DataFrame(sample.values, index=np.random.default_rng(0).permutation(12))
    for index in (True, False):
        sample.check(loaded(frame.to_csv(index=index)), labels=False)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"header": "a b c d e"}])
def test_as_numpy_writes_them(sample, options):
    np.savetxt("e.txt.gz", sample.values, **options)
    sample.check(load("e.txt.gz"), labels=False)


def test_without_a_header_text_is_the_label_and_numbers_need_naming(sample):
    frame = sample.frame(who=[f"p{n}" for n in sample.labels])
    sample.check(loaded(frame.to_csv(index=False, header=False)))
    np.savetxt("e.txt", np.c_[sample.values, sample.labels])
    unnamed = load("e.txt")
    sample.check(unnamed, labels=False)
    assert "'5'" in unnamed.notes[0]
    sample.check(load("e.txt", label_column="5"))


def test_one_vector_is_one_row(sample):
    np.savetxt("column.txt", sample.values[0])
    one_row = loaded(sample.frame(label=sample.labels)[:1].to_csv())
    for templates in (load("column.txt"), one_row):
        np.testing.assert_array_equal(templates.values, sample.values[:1])


@pytest.mark.parametrize(
    "cell",
    [
        np.ndarray.tolist,
        np.asarray,
        lambda vector: str(list(vector)),
        lambda vector: f"tensor({vector.tolist()})",
        lambda vector: " ".join(map(str, vector)),
        lambda vector: ",".join(map(str, vector)),
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_a_column_of_vectors(sample, cell, separator):
    frame = pd.DataFrame({"label": sample.labels, "embedding": [*map(cell, sample.values)]})
    sample.check(loaded(frame.to_csv(sep=separator)))


def test_a_label_that_ends_in_a_number_does_not_make_blanks_the_separator(sample):
    frame = sample.frame(label=[f"Person {label}" for label in sample.labels])
    sample.check(loaded(frame.to_csv(index=False)))


def test_labels_keep_their_spelling_where_it_matters():
    text = "label,a\n1.1,0.5\n1.10,0.5\n01,0.5\n1,0.5\n"
    assert loaded(text).labels.tolist() == ["1.1", "1.10", "01", "1"]
    for labels in (["007", "008"], ["1_2", "1_3"]):
        assert loaded("label,a\n{},0.5\n{},0.5\n".format(*labels)).labels.tolist() == labels


def test_labels_that_look_the_same_are_one_identity():
    text = "label,a\nJosé Lee,0.5\nJose\u0301\u00a0Lee,0.5\nJosé  Lee,0.5\n"
    assert loaded(text).labels.tolist() == ["José Lee"] * 3


def test_labels_among_whole_number_features_are_pointed_out(sample):
    shuffled = np.random.default_rng(0).permutation(sample.labels)
    for codes in (sample.values > 0, sample.values * 64):
        np.savetxt("e.txt", np.c_[codes, shuffled], "%d")
        assert "'5'" in load("e.txt").notes[0]


def test_ids_that_never_repeat_leave_the_hint(sample):
    frame = sample.frame(id=range(12), who=[f"p{label}" for label in sample.labels])
    assert "label_column" in loaded(frame.to_csv(index=False)).notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,2,3\n4,nan,6\n", "line 3 in column 'b' is NaN"),
        ("a,b,c\n1,2,3\n\n4,-inf,6\n", "line 4 in column 'b' is infinity"),
        ("a,b,c\n1,2,3\n4,,6\n", "line 3 in column 'b' is missing"),
        ("a,b,c\n1,2,3\n4,5,\n", "line 3 in column 'c' is missing"),
        ("a,b,c\n1,NA,3\n4,NA,6\n", "line 2 in column 'b' is missing"),
        ("f0,f1,f2\n1,,3\n4,,6\n", "line 2 in column 'f1' is missing"),
        ("a,b,c\n1,2,3\n4,x,6\n7,8,9\n", "line 3 in column 'b' is not a number"),
        ("NA,NA,NA\n1.5,2,3\n7,8,9\n", "line 1 in column '0' is missing"),
        ("a,b,c\n1,2,3\n4,5,6,7\n7,8,9\n", "ragged: line 3"),
        ("1.5,2,3,4,5\n4\n7,8,9,1,2\n", "ragged: line 2"),
        ("4.5\n1.5,2,3,4,5\n7,8,9,1,2\n", "ragged: line 1"),
        ("a,b,c\n1.5,2,3,4,5\n", "names 3 columns"),
        ("a;b\n1,234;2,500\n3,000;4,100\n", "decimals or thousands"),
        ("a;b\n1,5;2,5\n3,5;4.100\n", "thousands separator"),
        ("label,a\nx,1\n,2\n", "no value for row 1"),
        ('label,v\nx,"[1 ... 2]"\n', "shortened"),
        ("a,b,c\n", "no rows of numbers"),
        ("", "empty"),
        ("a\0,\0b\0", "UTF-8"),
        pytest.param("1.5," * 20_000, "limit is 16,384", id="wide"),
        pytest.param("1.5," * 40_000, "40,000 features.*transpose", id="transposed"),
        pytest.param("1" * 2**22, "line of over", id="endless"),
    ],
)
def test_bad_tables_are_refused_with_their_place(text, cause):
    with pytest.raises(InputError, match=cause):
        loaded(text)


def test_an_unknown_column_is_refused_with_the_known_ones(sample):
    with pytest.raises(InputError, match=r"named 'who'. It has 'label', 'f0'"):
        loaded(sample.frame(label=sample.labels).to_csv(index=False), label_column="who")


def test_a_negative_column_is_not_taken_for_a_positive_one():
    with pytest.raises(InputError, match="named '-1'"):
        loaded("1.5,2.5,3\n4.5,5.5,6\n", label_column="-1")


def test_too_many_lines_are_refused_before_they_are_parsed(monkeypatch):
    for module in ("limits", "readers.streams"):
        monkeypatch.setattr(f"unbraid.data.{module}.MAX_ROWS", 100)
    assert len(loaded("a,b\n" + "1.5,2\n" * 100).values) == 100
    with pytest.raises(InputError, match="more than 100 rows"):
        loaded("a,b\n1.5,nan\n" + "1.5,2\n" * 100)


def test_a_damaged_gzip_file_is_refused():
    Path("e.csv.gz").write_bytes(gzip.compress(b"1.5,2\n" * 100)[:-12])
    with pytest.raises(InputError, match="damaged"):
        load("e.csv.gz")


def test_workbooks(sample):
    frame = sample.frame(Subject=sample.labels)
    with pd.ExcelWriter("e.xlsx") as book:
        pd.DataFrame({"Read me": ["Made in March"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Embeddings"
        book.book.create_sheet("Empty")
    sample.check(load("e.xlsx"))
    with pd.ExcelWriter("two.xlsx") as book:
        frame.to_excel(book, sheet_name="A", index=False)
        frame.replace(sample.values[3, 2], np.nan).to_excel(book, sheet_name="B", startrow=4)
    sample.check(load("two.xlsx", array="a"))
    with pytest.raises(InputError, match=r"several sheets.*'A', 'B'"):
        load("two.xlsx")
    with pytest.raises(InputError, match="line 9 in column 'f2' is missing"):
        load("two.xlsx", array="B")


def test_labels_on_a_sheet_of_their_own(sample):
    with pd.ExcelWriter("e.xlsx") as book:
        sample.frame().to_excel(book, sheet_name="Data", index=False)
        pd.DataFrame({"label": sample.labels}).to_excel(book, sheet_name="Who", index=False)
    assert "'Who'" in load("e.xlsx").notes[0]
    sample.check(load("e.xlsx", labels="e.xlsx"))


def test_a_workbook_with_a_far_cell_is_refused_before_it_is_read():
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save("e.xlsx")
    with pytest.raises(InputError, match=r"XFD1000000.* 2 GiB"):
        load("e.xlsx")


def test_a_far_cell_is_refused_where_the_sheet_does_not_state_its_extent():
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in ([1] * 16_000, *[[]] * 10_000, [1]):
        sheet.append(row)
    book.save("e.xlsx")
    with pytest.raises(InputError, match="too many cells"):
        load("e.xlsx")


def test_parquet(sample, monkeypatch):
    monkeypatch.setattr("unbraid.data.readers.parquet._BATCH_ROWS", 5)
    frame = sample.frame(label=sample.labels.astype(str), group=sample.groups)
    frame.set_axis(np.arange(12) ** 2).to_parquet("wide.parquet")
    sample.check(load("wide.parquet"), groups=True)
    pd.DataFrame({"id": sample.labels, "v": list(sample.values)}).to_parquet("lists.parquet")
    sample.check(load("lists.parquet"))


def test_parquet_in_parts_and_bands_of_columns(sample, monkeypatch):
    monkeypatch.setattr("unbraid.data.checks._CHUNK_CELLS", 24)
    Path("set").mkdir()
    vectors = pd.DataFrame({"label": sample.labels, "v": list(sample.values)})
    for frame in (vectors, sample.frame(label=sample.labels).astype({"f1": "f4"})):
        frame[:7].to_parquet("set/part-9.parquet", row_group_size=3)
        frame[7:].to_parquet("set/part-10.parquet")
        sample.check(load("set"))
    sample.frame().to_parquet("set/other.parquet")
    with pytest.raises(InputError, match="parts of one table"):
        load("set")


def test_parquet_vectors_that_are_too_long_are_refused():
    pd.DataFrame({"v": list(np.zeros((3, 20_000)))}).to_parquet("e.parquet")
    with pytest.raises(InputError, match="20,000 features"):
        load("e.parquet")


def test_a_gap_in_a_parquet_file_is_refused_with_its_place():
    pd.DataFrame({"a": [1, 2, 3], "b": pd.array([1, None, 3], "Int8")}).to_parquet("e.parquet")
    with pytest.raises(InputError, match=r"NaN in row 1 .* column b"):
        load("e.parquet")


def test_a_table_of_text():
    Path("m.csv").write_text("path,identity\n1.png,a\n2.png,\n3.png,b\n")
    assert read_text_table("m.csv")["identity"].tolist() == ["a", "", "b"]
    Path("m.csv").write_text("My images\n\nPath; Identity\na b.png;007\n\nc.png;008\n")
    table = read_text_table("m.csv")
    assert table.to_dict("index") == {
        4: {"Path": "a b.png", "Identity": "007"},
        6: {"Path": "c.png", "Identity": "008"},
    }


@pytest.mark.parametrize("names", [[3, 0, 17, 9, 40], [0.5, 1.5, 2.5, 3.5, 4.5]])
def test_a_header_of_any_numbers_is_not_a_sample(sample, names):
    frame = pd.DataFrame(sample.values, columns=names)
    sample.check(loaded(frame.assign(label=[f"p{n}" for n in sample.labels]).to_csv(index=False)))
    if isinstance(names[0], int):
        for index in (True, False):
            sample.check(loaded(frame.to_csv(index=index)), labels=False)


@pytest.mark.parametrize("first", ["#11", "target"])
def test_a_first_label_does_not_make_a_header(sample, first):
    frame = sample.frame(who=[first if n == 11 else f"p{n}" for n in sample.labels])
    sample.check(loaded(frame.to_csv(index=False, header=False)))


def test_a_first_row_with_gaps_is_not_a_header():
    with pytest.raises(InputError, match="line 1 in column '0' is missing"):
        loaded(",,,0.5,0.25\n" + "1.5,2.5,3.5,4.5,5.5\n" * 3)


def test_every_last_row_of_totals_is_left_out_but_an_identity_of_that_name_stays(sample):
    text = sample.frame(label=sample.labels).to_csv(index=False)
    sample.check(loaded(text + "Mean,1.5,2,3,4,5\nStd,1.5,2,3,4,5\n"))
    assert loaded(text + "Sum,1.5,2,3,4,5\n" * 3).labels.tolist()[12:] == ["Sum"] * 3


@pytest.mark.parametrize("label", ["-1", "#DIV/0!", "NA"])
def test_a_label_that_may_mean_unknown_is_pointed_out(label):
    assert "not as a missing label" in loaded(f"label,a\n{label},0.5\n7,0.5\n").notes[0]


def test_an_index_of_repeated_names_is_pointed_out_and_can_be_the_labels(sample):
    frame = sample.frame().set_axis([f"p{label}" for label in sample.labels])
    assert "'index'" in as_templates(frame).notes[0]
    sample.check(as_templates(frame, "index"))


def test_sparse_and_partitioned_files_are_refused_by_name(sample):
    sparse.save_npz("e.npz", sparse.csr_array(sample.values))
    sample.frame(label=sample.labels).to_parquet("parts", partition_cols=["label"])
    for name, cause in (("e.npz", "sparse matrix"), ("parts", "partitioned")):
        with pytest.raises(InputError, match=cause):
            load(name)
