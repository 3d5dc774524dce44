import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macc9.golden import Macc9Error, Macc9Warning
from macc9.golden.images.datasets import (
    MAX_BOXES,
    find_images,
    read_boxes,
    read_classified_images,
    read_labelled_images,
)

ROWS = [[0, 0.5, 0.5, 0.25, 0.125], [2, 0.75, 0.25, 0.5, 0.5]]
CLEAN = "0 0.5 0.5 0.25 0.125\n2 0.75 0.25 0.5 0.5\n"


def write(folder, name, text=""):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace(" ", "\t").rstrip(),
        CLEAN.replace(" ", ", "),
        "Class,x,y,w,h\n" + CLEAN.replace(" ", ",") + ",,,,\n",
        CLEAN.replace(".", ","),
        CLEAN.replace(".", ",").replace(" ", ";"),
        '# by hand\n"0","0.5","0.5","0.25","0.125"\n2.0 7.5e-1 .25 .5 .5 # a dog\n',
    ],
)
def test_labels_are_read_as_people_save_them(tmp_path, text):
    assert read_boxes(write(tmp_path, "a.txt", text), 3).tolist() == ROWS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5 0.25", "five numbers"),
        ("0 0.5 0.5 0.25 0.25 0.9", "five numbers"),
        ("dog 0.5 0.5 0.25 0.25", "five numbers"),
        ("3 0.5 0.5 0.25 0.25", "a class from 0 to 2"),
        ("-1 0.5 0.5 0.25 0.25", "a class from 0 to 2"),
        ("0.5 0.5 0.25 0.25 0", "a class from 0 to 2"),
        ("0 120 80 40 30", "fractions of the image"),
        ("0 1.2 0.5 0.25 0.25", "fractions of the image"),
        ("0 0.5 0.5 -0.25 0.25", "fractions of the image"),
        ("0 nan 0.5 0.25 0.25", "fractions of the image"),
    ],
)
def test_a_malformed_label_names_its_line(tmp_path, line, message):
    with pytest.raises(Macc9Error, match=rf"a\.txt, line 3: expected .*{message}"):
        read_boxes(write(tmp_path, "a.txt", CLEAN + line), 3)


def test_too_many_boxes_are_refused(tmp_path):
    with pytest.raises(Macc9Error, match="at most 10,000 objects"):
        read_boxes(write(tmp_path, "a.txt", CLEAN * MAX_BOXES), 3)


@given(st.integers(0, len(CLEAN)), st.text(' ,;"#\r\n-.e019nai\0', max_size=6))
def test_any_text_gives_usable_boxes_or_a_message(tmp_path_factory, place, noise):
    path = write(tmp_path_factory.getbasetemp(), "noisy.txt", CLEAN[:place] + noise + CLEAN[place:])
    try:
        boxes = read_boxes(path, 3)
    except Macc9Error as error:
        assert "noisy.txt" in str(error)
    else:
        assert np.isin(boxes[:, 0], range(3)).all() and (np.abs(boxes[:, 1:]) <= 1.5).all()


def test_labels_lie_beside_their_images_or_in_a_twin_folder(tmp_path):
    for name in ("images/val/a.jpg", "images/val/b.PNG", "images/val/c.png", "images/.cache/d.png"):
        write(tmp_path, name)
    write(tmp_path, "labels/val/a.txt", CLEAN)
    write(tmp_path, "images/val/b.txt", CLEAN * 2)
    with pytest.warns(Macc9Warning, match=r"1 of 3 images have no label file.*c\.png"):
        assert [len(image.boxes) for image in read_labelled_images(tmp_path, 3)] == [2, 4, 0]


def test_a_folder_needs_images_and_labels(tmp_path):
    with pytest.raises(Macc9Error, match=r"has no images"):
        read_labelled_images(tmp_path, 3)
    write(tmp_path, "a.jpg")
    with pytest.raises(Macc9Error, match=r"such as a\.txt"):
        read_labelled_images(tmp_path, 3)


def test_a_list_names_images_from_its_own_folder_or_the_working_one(tmp_path, monkeypatch):
    images = [write(tmp_path, name) for name in ("data/my set/a.jpg", "data/b.jpg")]
    monkeypatch.chdir(tmp_path)
    listing = write(tmp_path, "data/valid.txt", '\ufeff"my set\\a.jpg"\r\n\r\ndata/b.jpg \r\n')
    assert [image.resolve() for image in find_images(listing)] == images
    with pytest.raises(Macc9Error, match=r"line 2: .* is not the path of an image"):
        find_images(write(tmp_path, "data/valid.txt", "b.jpg\n" + "x" * 5000))


def test_a_class_comes_from_the_folder_or_the_files_name(tmp_path):
    names = ["cat", "dog", "hotdog"]
    for name in ("002/a.png", "Dog/cat.png", "mixed/7_hotdog.png", "mixed/8_cat.png"):
        write(tmp_path, name)
    assert [label for _, label in read_classified_images(tmp_path, names, 3)] == [2, 1, 2, 0]
    write(tmp_path, "mixed/cat_and_dog.png")
    with pytest.raises(Macc9Error, match="holds cat and dog"):
        read_classified_images(tmp_path, names, 3)
