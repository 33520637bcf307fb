from itertools import product

import numpy as np
import pytest

from unbraid import InputError, UnbraidWarning, load_images

PEOPLE = range(1, 13)


def write(root, template, *fields):
    for values in product(PEOPLE, *fields):
        path = root / template.format(*values)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return root


def census(images):
    columns = images.labels, images.groups, images.sessions
    return tuple(0 if column is None else len(np.unique(column)) for column in columns)


@pytest.mark.filterwarnings("ignore:Passed over")
@pytest.mark.parametrize(
    ("layout", "template", "fields", "counts"),
    [
        ("utfvp", "data/{0:04}/{0:04}_{1}_{2}_120509-1353{2}.png", ("123456", "1234"), (72, 12, 0)),
        (
            "vera",
            "{3}/bf/{0:03}-M/{0:03}_{1}_{2}.png",
            ("LR", "12", ("full", "cropped")),
            (24, 12, 0),
        ),
        ("scut", "{0}/{0}_{1}_1_0_{2}.bmp", ("123456", "123"), (72, 12, 0)),
        (
            "fvusm",
            "{1}_session/{2}/vein{0:03}_{3}/0{4}.jpg",
            (("1st", "2nd"), ("raw_data", "extractedvein"), "1234", "12"),
            (48, 12, 2),
        ),
        (
            "mmcbnu",
            "{1}/{0:03}/{2}_{3}/0{4}.bmp",
            (("Captured images", "ROIs"), "LR", ("Fore", "Ring"), "12"),
            (48, 12, 0),
        ),
        ("hkpu", "{0}/f{1}/{2}/{0}_{3}_f{1}_{2}.bmp", ("12", "12", "123"), (24, 12, 2)),
        ("casia", "images/{0:03}_{1}_{2}_0{3}.jpg", ("lr", ("460", "WHT"), "12"), (24, 12, 0)),
    ],
)
def test_published_layouts_are_recognised(tmp_path, layout, template, fields, counts):
    images = load_images(write(tmp_path, template, *fields))
    assert (images.layout, census(images)) == (layout, counts)
    assert list(load_images(tmp_path, layout=layout.upper()).names) == list(images.names)
    assert not any(word in images.names[0] for word in ("ROIs", "cropped", "extracted"))


def test_files_that_are_only_numbered(tmp_path):
    for session, number in product((1, 2), range(1, 81)):
        (tmp_path / f"session{session}").mkdir(exist_ok=True)
        (tmp_path / f"session{session}/{number:05}.tiff").touch()
    with pytest.warns(UnbraidWarning, match="ten in a row"):
        images = load_images(tmp_path)
    assert census(images) == (8, 4, 2)
    assert images.labels[9] != images.labels[10] == images.labels[19]


@pytest.mark.parametrize(
    ("template", "fields", "counts"),
    [
        ("p{0}/p{0}_{1}_{2}.png", ("1234", "123"), (48, 12, 0)),
        ("p{0}/{1}{2}.png", ("LR", "123"), (24, 12, 0)),
        ("p{0}/day{1}_{2}.png", ("12", "123"), (12, 12, 2)),
        ("user{0}_{1}/{2}.png", ("123", "123"), (36, 12, 0)),
        ("{0:03}_{1}/{2}.png", (("LI", "LM", "RI", "RM"), "123"), (48, 12, 0)),
        ("{0:03}_{1}_{2}/{3}.png", (("left", "right"), ("a", "b", "c"), "12"), (72, 12, 0)),
        ("{1}{0:03}/{2}.png", ("LR", "123"), (24, 12, 0)),
        ("{0}_session{1}/{2}.png", ("12", "123"), (12, 12, 2)),
        ("{0}_v{1}/{2}/{3}.png", ("12", "LR", "12"), None),
        ("day{1}/p{0}/{2}.png", ("12", "123"), (12, 12, 2)),
        ("session_2019_0{1}/{0:03}/{2}.png", ("36", "123"), (12, 12, 2)),
        ("{0:03}/sensor{1}/{2}.png", ("12", "123"), (12, 12, 2)),
        ("{0:03}/{1}/{2}_{3}.png", ("ab", "12", "123"), (24, 12, 0)),
        ("{1}/p{0}/{2}.png", (("train", "test"), "123"), (12, 12, 2)),
        ("{1}/{0}/{2}.png", (("01_left", "02_right"), "123"), (24, 12, 0)),
        ("{1} Hand/{0:03}_{2}.jpg", (("Left", "Right"), "123"), (24, 12, 0)),
        ("visit{1}/{0:03}_{2}.jpg", ("12", "123"), (12, 12, 0)),
        ("o_{0}/{1}/Series_{2}/{3}.bmp", (("Left", "Right"), "123", "12"), (24, 12, 3)),
        ("{0}/left_day{1}/{2}.png", ("12", "12"), (12, 12, 2)),
        ("{0}/{1}_camera/{2}.png", (("left", "right"), "12"), (12, 12, 2)),
        ("{0}/{1}/{2}.png", (("left", "middle", "right"), "12"), (12, 12, 3)),
        ("{0:03}_{1}/{2}.png", (("20190301", "20190611"), "12"), (12, 12, 2)),
        ("{1}_{0:03}/{2}.png", (("2019-03-01", "2019-06-11"), "12"), (12, 12, 2)),
        ("{0:03}_{1}/{2}.png", (("left_index", "right_ring"), "12"), (24, 12, 0)),
        ("p{0}x{1}/{2}.png", (("Left", "Right"), "12"), (24, 12, 0)),
        ("s{1}_p{0:02}/{2}.png", ("12", "12"), (12, 12, 2)),
        ("id{0}/video{0}{1}/{2}.png", ("ab", "12"), (12, 12, 24)),
        ("{0:03}_2019{0:02}0{1}/{2}.png", ("12", "12"), (12, 12, 24)),
        ("{0}/{1}/{2}_{3}.png", (("left", "right"), "imr", "12"), (72, 12, 0)),
        ("p{0}/{2}-{1}.png", (("left", "right"), "123"), None),
        ("p{0}/{1}{2}.png", ("123", ("", "_mask")), None),
        ("all/s{0:02}_f{1}_{2}.png", ("12", "123"), None),
        ("sensor{1}/finger{2}/{0}.png", ("12", "1234"), None),
        ("{1}/p{0}/{2}.png", (("roi_128", "roi_256"), "123"), None),
    ],
)
def test_an_ambiguous_set_stops_with_an_example_pattern(tmp_path, template, fields, counts):
    with pytest.raises(InputError, match=r"is identity .* give pattern '") as caught:
        load_images(write(tmp_path, template, *fields))
    if counts:
        offered = str(caught.value).split("'")[1::2]
        assert counts in [census(load_images(tmp_path, pattern=each)) for each in offered]
    assert load_images(tmp_path, layout="folders").notes == ()


@pytest.mark.parametrize(
    ("template", "fields"),
    [
        ("s{0}/{1}.pgm", [range(1, 11)]),
        ("Name_{0}/Name_{0}_{1:04}.jpg", [range(1, 21)]),
        ("{0}/IMG_2020{0:02}01_{1}.jpg", [range(100, 106)]),
        ("{0}/IMG_20240{1}11_10{2}233.jpg", ["12", "123"]),
        ("n{0:06}/{1:04}_01.jpg", [range(1, 9)]),
    ],
)
def test_plain_folders_stay_quiet(tmp_path, template, fields):
    images = load_images(write(tmp_path, template, *fields))
    assert (census(images), images.notes) == ((12, 0, 0), ())


@pytest.mark.parametrize(
    "folders",
    [
        ("p01_l", "p02_l"),
        ("p01_left", "p02_right"),
        ("p01_day1", "p02_day1", "p03_day1"),
        ("session2_ann", "session2_bo"),
        ("train_01", "train_02", "train_03"),
        ("p01_roi", "p02_roi"),
    ],
)
def test_a_word_that_does_not_tell_folders_apart_raises_no_doubt(tmp_path, folders):
    images = load_images(write(tmp_path, "{1}/{0}.png", folders))
    assert (census(images), images.notes) == ((len(folders), 0, 0), ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "{persn}/*"}, "has no field"),
        ({"pattern": "{person/*"}, "brace"),
        ({"pattern": "*/{sample}.png"}, "whose an image is"),
        ({"pattern": "{person}/{finger}_{sample}.bmp"}, "The first one is a/p1/1.png"),
        ({"pattern": "{person}/{sample}.png"}, "is in both a/ and b/"),
        ({"layout": "other"}, "is one of folders"),
    ],
)
def test_a_pattern_that_cannot_be_right_says_why(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        load_images(write(tmp_path, "{1}/p{0}/{2}.png", "ab", "12"), **options)


def test_a_manifest_has_sessions_and_one_spelling_of_each_name(tmp_path):
    text = "path,identity,Session\na.png,Zo\u00eb A,1\nb.png,Zoe\u0308\u00a0A,2\n"
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    assert census(load_images(tmp_path / "list.csv")) == (1, 0, 2)
    (tmp_path / "list.csv").write_text(text.replace(",2", ","), encoding="utf-8")
    with pytest.warns(UnbraidWarning) as caught:
        assert census(load_images(tmp_path / "list.csv")) == (1, 0, 0)
    assert "no Session on line 3" in str(caught[0].message)


@pytest.mark.parametrize(
    ("template", "fields", "identities"),
    [
        ("{0}/{1}/{2}/{3}.png", ("LR", ("index", "ring"), "12"), 48),
        ("{0}/{0}_{1}/{0}_{2}.png", (("Left Hand", "Right Hand"), "12"), 24),
        ("{0}/{1}/{2}_{3}.png", (("index", "ring"), "12", "12"), 24),
        ("{0}/{1}{2}/{3}.png", (("Left", "Right"), ("Index", "_thumb"), "12"), 48),
        ("p{0}/p{0} {1} finger/{2}.png", (("index", "pinkie"), "12"), 24),
        ("{0}/finger{1}/{2}.png", ("123", "12"), 36),
        ("{0}/images/{1}.png", ("12",), 12),
    ],
)
def test_folders_of_sides_and_fingers_stay_quiet(tmp_path, template, fields, identities):
    images = load_images(write(tmp_path, template, *fields))
    assert (census(images), images.notes) == ((identities, 12, 0), ())


def test_two_days_that_each_hold_left_and_right_are_not_two_persons(tmp_path):
    folder = write(tmp_path, "day{1}/{2}/{0:03}_{3}.png", "12", ("left", "right"), "123456")
    with pytest.raises(InputError, match="may tell whose they are"):
        load_images(folder)


def test_the_real_palms_need_their_pattern(real_data):
    folder = real_data / "images" / "palms_two_days"
    with pytest.raises(InputError, match=r"001/a/1_1\.png is identity 001/a of person 001"):
        load_images(folder)
    assert census(load_images(folder, layout="folders")) == (200, 100, 0)
    pattern = "{person}/{palm}/{session}_{sample}.png"
    assert census(load_images(folder, pattern=pattern)) == (200, 100, 2)
