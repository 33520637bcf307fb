import numpy as np
import pytest
from PIL import Image

from unbraid import InputError
from unbraid.imaging.fingers.synthetic import write_veins
from unbraid.imaging.pixels import read_images
from unbraid.imaging.sets import image_set
from unbraid.imaging.sets.finding import find_images


def put(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(root / name, "PNG")
    return root


def test_a_folder_is_an_identity_and_clutter_is_passed_over(tmp_path):
    put(tmp_path, "s10/1.png", "s2/10.PNG", "s2/9.png", "s2/._9.png", "s2/Thumbs.db")
    put(tmp_path, "__MACOSX/s2/9.png", ".cache/x/1.png", "logo.png")
    found = find_images(tmp_path)
    assert found.names.tolist() == ["s2/9.png", "s2/10.PNG", "s10/1.png"]
    assert found.labels.tolist() == ["s2", "s2", "s10"]
    assert found.groups is None
    assert "logo.png" in found.notes[0]


def test_an_archives_wrapper_folder_names_nobody(tmp_path):
    found = find_images(put(tmp_path, "set/v1/a/1.png", "set/v1/b/1.png"))
    assert (found.labels.tolist(), found.groups) == (["a", "b"], None)


def test_nested_folders_are_persons_then_identities(tmp_path):
    found = find_images(put(tmp_path, "a/x/1.png", "a/y/1.png", "b/x/1.png"), layout="folders")
    assert found.labels.tolist() == ["a/x", "a/y", "b/x"]
    assert found.groups.tolist() == ["a", "a", "b"]


def test_sdumla_identities_are_fingers_and_groups_are_persons(tmp_path):
    names = ("001/left/index_1", "001/left/index_2", "001/left/ring_1", "002/Right/Index_1")
    put(tmp_path / "Finger Vein Database", *(f"{name}.bmp" for name in names))
    put(tmp_path, "Face Database/001/1.bmp")
    found = find_images(tmp_path)
    assert found.layout == "sdumla"
    assert found.labels.tolist() == [*["001/left/index"] * 2, "001/left/ring", "002/right/index"]
    assert found.groups.tolist() == ["001", "001", "001", "002"]
    assert "Face Database" in found.notes[0]


def test_one_sdumla_persons_folder_keeps_the_fingers_apart(tmp_path):
    found = find_images(put(tmp_path / "007", "left/index_1.bmp", "left/ring_1.bmp"))
    assert found.names.tolist() == ["left/index_1.bmp", "left/ring_1.bmp"]
    assert found.labels.tolist() == ["007/left/index", "007/left/ring"]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    root = put(tmp_path / "set", "a/1.png")
    (root / "b").symlink_to(put(tmp_path / "elsewhere", "1.png"))
    (root / "a" / "again").symlink_to(root)
    assert find_images(root).names.tolist() == ["a/1.png", "b/1.png"]


def test_loose_images_have_no_labels(tmp_path):
    put(tmp_path, "1.png", "2.png")
    assert len(find_images(tmp_path / "1.png")) == 1
    with pytest.raises(InputError, match="folder of its own"):
        find_images(tmp_path).identities("Training")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "holds no images"),
        (["a/1.png", "b/1.png", "b/old/1.png"], "b/old/1.png"),
        (["a/1.png", "a/2.png", "a/3.png", "a/4.png"], "more than 3 images"),
    ],
)
def test_unusable_folders_are_refused(tmp_path, monkeypatch, names, message):
    monkeypatch.setattr(image_set, "MAX_IMAGES", 3)
    with pytest.raises(InputError, match=message):
        find_images(put(tmp_path, *names))


def manifest(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    return find_images(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,identity,person\nx/1.png,01,007\nx/2.png,02,007\n",
        "paths,identities,persons\nx/1.png,01,007\nx/2.png,02,007\n",
        "\ufeffVeins\n\nFile Name;Label;Subject_ID\r\nx\\1.png; 01;007\r\n;;\r\nx\\2.png;02;007",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    found = manifest(tmp_path, text)
    assert found.paths == [tmp_path / "x/1.png", tmp_path / "x/2.png"]
    assert (found.labels.tolist(), found.groups.tolist()) == (["01", "02"], ["007", "007"])


def test_two_persons_index_fingers_are_two_identities(tmp_path):
    found = manifest(tmp_path, "path,finger,person\n1.png,index,a\n2.png,index,b\n")
    assert found.labels.tolist() == ["a/index", "b/index"]


def test_a_persons_left_and_right_are_two_identities(tmp_path):
    found = manifest(tmp_path, "path,subject,hand,finger\n1.png,a,L,index\n2.png,a,R,index\n")
    assert (found.labels.tolist(), found.groups.tolist()) == (["a/L/index", "a/R/index"], ["a"] * 2)
    found = manifest(tmp_path, "path,subject,eye\n1.png,a,L\n2.png,a,R\n")
    assert (found.labels.tolist(), found.groups.tolist()) == (["a/L", "a/R"], ["a"] * 2)
    found = manifest(tmp_path, "path,label,hand\n1.png,a,L\n2.png,a,R\n")
    assert (found.labels.tolist(), found.groups.tolist()) == (["L/a", "R/a"], ["a"] * 2)


def test_a_person_column_alone_gives_the_identities(tmp_path):
    found = manifest(tmp_path, "path,person,age\n1.png,a,30\n2.png,b,40\n")
    assert (found.labels.tolist(), found.groups) == (["a", "b"], None)
    assert "age" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,who\n1.png,a\n", "column named path"),
        ("path,label,identity\n1.png,a,b\n", "label and identity"),
        ("path,identity\n1.png,a\n2.png,\n3.png,b\n", "no identity on line 3"),
        ("path,identity\n1.png,a\n1.png,b\n", "1.png more than once"),
    ],
)
def test_a_faulty_manifest_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        manifest(tmp_path, text)


def test_synthetic_veins_are_seeded_and_laid_out_like_sdumla(tmp_path):
    def draw(name, seed):
        folder = write_veins(
            tmp_path / name, persons=2, samples=3, size=(24, 32), random_state=seed
        )
        found = find_images(folder)
        return found, read_images(found.paths, (24, 32)).reshape(36, -1)

    found, pixels = draw("a", 0)
    assert (found.layout, len(set(found.labels)), set(found.groups)) == (
        "sdumla",
        12,
        {"001", "002"},
    )
    with Image.open(tmp_path / "a/002/right/ring_3.bmp") as image:
        assert (image.mode, image.size) == ("RGB", (32, 24))
    assert np.array_equal(pixels, draw("b", 0)[1])
    assert not np.array_equal(pixels, draw("c", 1)[1])
    alike, same = np.corrcoef(pixels), found.labels[:, None] == found.labels
    assert alike[same & ~np.eye(36, dtype=bool)].mean() > alike[~same].mean()
    with pytest.raises(InputError, match="not an empty folder"):
        write_veins(tmp_path / "a", persons=1)


@pytest.mark.parametrize(
    ("name", "images", "identities"),
    [("finger_veins_64", 960, 64), ("faces_orl", 400, 40), ("hand_veins_16bit", 12, 2)],
)
def test_the_real_sets_are_found(real_data, name, images, identities):
    found = find_images(real_data / "images" / name)
    assert (len(found), len(set(found.labels)), found.notes) == (images, identities, ())
