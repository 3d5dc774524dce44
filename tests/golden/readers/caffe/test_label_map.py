import pytest

from macc9.golden import Macc9Error
from macc9.golden.readers.caffe import read_label_map

ITEMS = """
item { name: "n02" label: 1 display_name: "dog" }
item { name: "background" label: 0 }
item { name: "n03" label: 1 display_name: "puppy" }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "labelmap.prototxt").write_text(ITEMS)
    return tmp_path / "labelmap.prototxt"


def test_the_first_item_names_a_label(path):
    assert read_label_map(path, 2) == ("background", "dog")


@pytest.mark.parametrize(
    ("classes", "message"), [(1, "labels from 0 to 0, found 1"), (3, "no item for label 2")]
)
def test_the_map_of_another_net(path, classes, message):
    with pytest.raises(Macc9Error, match=message):
        read_label_map(path, classes)
