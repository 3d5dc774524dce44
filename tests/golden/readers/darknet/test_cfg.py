import re

import numpy as np
import pytest

from macc9.golden import Macc9Error, Macc9Warning, load, run
from support.cases import CASES, seeded_network, write_cfg

MINI = CASES / "tiny-yolo-mini"
CONV = "[conv] filters=4 size=3 pad=1 activation=leaky "


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", " # größe = 卷积\u2028size=9\n").encode(),
        lambda text: text.replace("\n", "\t; 注释\n").encode("gbk"),
        lambda text: text.replace("\n", "\n\n  ").replace("=", " =\u00a0").encode(),
        lambda text: text.replace(",", ";").encode(),
        lambda text: ("My tiny detector\n" + text.rstrip()).encode(),
    ],
)
def test_a_cfg_as_people_save_it_gives_the_same_network(save, tmp_path, recwarn):
    saved = tmp_path / "saved.cfg"
    saved.write_bytes(save((MINI / "net.cfg").read_text()))
    clean, variant = (load(cfg, MINI / "net.weights") for cfg in (MINI / "net.cfg", saved))
    image = np.load(MINI / "input.npy")
    assert run(variant, image)["layer_15"].tobytes() == run(clean, image)["layer_15"].tobytes()
    assert (variant.layers[-1].operation.anchors == clean.layers[-1].operation.anchors).all()
    assert not recwarn


@pytest.mark.parametrize(
    ("layers", "line", "message"),
    [
        ("[lstm]", 5, "'[lstm]' is not supported"),
        ("[conv] stride=0", 6, "stride: expected a whole number from 1 to 1,024, found '0'"),
        ("[maxpool] stride=0", 6, "stride: expected a whole number from 1"),
        ("[upsample] stride=-2", 6, "stride: expected a whole number from 1"),
        ("[conv] filters=many", 6, "found 'many'"),
        ("[conv] filters=" + "9" * 5000, 6, "filters: expected a whole number"),
        ("[conv] filters=2000000000", 5, "expected weights of at most 536,870,912 values"),
        ("[upsample] stride=1000 [upsample] stride=1000", 7, "expected an output of at most"),
        ("[conv] size=9", 5, "the 9x9 window does not fit an input of 8x8"),
        ("[conv] filters=4 groups=2", 7, "a divisor of both 3 input channels and 4 filters"),
        ("[conv] activation=gelu", 6, "activation: expected one of elu, hardtan"),
        ("[conv] antialiasing=1", 6, "macc9 does not implement it"),
        ("[conv] filters=3 [conv] filters=3 share_index=0", 9, "'share_index=0' can change the result"),
        ("[reorg3d] reverse=1", 6, "'reverse=1' can change the result"),
        ("[local_avgpool] size=2 padding=3", 7, "at most 2, so that each window has a pixel"),
        (CONV + "[max] stride=2 [sam] from=0", 12, "expected inputs of one shape"),
        (CONV + "[Gaussian_yolo] classes=1", 10, "expected filters=10 in the layer before"),
        (CONV + "[Gaussian_yolo] nms_kind=cornersnms", 11, "found 'cornersnms'"),
        ("[conv] filters:4", 6, "expected key=value or [section], found 'filters:4'"),
        (CONV + "[route] layers=-1,7", 11, "expected an earlier layer (-1 to -1, or 0 to 0), found '-1,7'"),
        (CONV + "[route]", 10, "found no such key"),
        (CONV + "[max] stride=2 [route] layers=0,1", 12, "differ only in channels, found 4x8x8 and 4x4x4"),
        (CONV + "[route] layers=0 groups=3", 10, "divide into 3 groups"),
        (CONV + "[max] stride_x=2 [shortcut] from=0", 12, "found 4x8x4 and 4x8x8"),
        (CONV + "[scale_channels] from=0", 10, "expected gains of 4x1x1"),
        (CONV + "[reorg] stride=3", 10, "divide by 3, found 8x8"),
        (CONV + "[region] classes=2 num=3", 10, "expected filters=21 in the layer before"),
        (CONV + "[yolo] classes=1 num=6 mask=0,1", 10, "expected filters=12 in the layer before"),
        (CONV + "[yolo] num=2 mask=2", 12, "expected anchors from 0 to 1"),
        (CONV + "[yolo] num=2 anchors=1,2", 12, "expected 4 numbers for num=2"),
        (CONV + "[detection] coords=4 side=2 num=2", 10, "expected output=44 in the layer before"),
        ("[connected] [conv]", 6, "expected an image as input"),
        ("[crop] crop_width=9", 5, "expected a crop of at most 8x8"),
    ],
)
def test_a_bad_cfg_is_refused_with_its_line(layers, line, message, tmp_path):
    with pytest.raises(Macc9Error, match=rf"net\.cfg:{line}: .*{re.escape(message)}"):
        load(write_cfg(tmp_path, layers))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no section"),
        (b"[net]\nwidth=8\nheight=8\nchannels=3", "at least one layer"),
        (b"[net]\nwidth=8\nchannels=3\n[conv]", "height: expected"),
        (b"[net]\nwidth=999999\nheight=8\nchannels=3\n[conv]", "from 1 to 16,384"),
        (b"[conv]\nfilters=1", "expected [net] first"),
        ("[net]".encode("utf-16"), "UTF-16"),
        (b"[net]\nwidth=8\nheight=8\nchannels=3\n" + b"[max]\n" * 10_001, "at most 10,000 layers"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_whole_cfg_is_refused(content, message, tmp_path):
    (tmp_path / "net.cfg").write_bytes(content)
    with pytest.raises(Macc9Error, match=re.escape(message)):
        load(tmp_path / "net.cfg")


def test_an_unknown_key_warns_and_a_training_key_does_not(tmp_path):
    with pytest.warns(Macc9Warning) as caught:
        load(write_cfg(tmp_path, "momentum=0.9 [conv] stopbackward=1 filtres=3"))
    assert [str(one.message).partition(":")[2] for one in caught] == [
        "8: [convolutional] ignoring the unknown key 'filtres' (did you mean filters?)"
    ]


@pytest.mark.parametrize(
    ("layers", "dialect"),
    [
        (CONV + "groups=1 dilation=1 [upsample]", "yolo2_light,"),
        (CONV + "[reorg] stride=2", "darknet (for [reorg])"),
        ("[conv] filters=3 groups=3", "darknet (for groups)"),
        ("[conv] filters=3 groups=3 activation=mish", "alexeyab (for mish)"),
        (CONV + "[route] layers=-1 groups=2", "alexeyab (for groups)"),
    ],
)
def test_the_default_dialect_is_the_first_that_fits(layers, dialect, tmp_path):
    assert f"dialect {dialect}" in load(write_cfg(tmp_path, layers)).arithmetic


def test_a_chosen_dialect_ignores_what_its_program_ignores(tmp_path):
    with pytest.warns(Macc9Warning, match="ignoring dilation, as the darknet dialect does"):
        network = load(write_cfg(tmp_path, CONV + "dilation=2"), dialect="darknet")
    assert network.layers[0].operation.window.dilation == (1, 1)


def test_relu6_clamps_although_the_reference_gives_zeros(tmp_path):
    network, image = seeded_network(tmp_path, "[conv] filters=4 activation=linear")
    clamped, _ = seeded_network(tmp_path, "[conv] filters=4 activation=relu6")
    plain = run(network, image * 50)["layer_00"]
    assert plain.min() < 0 < 6 < plain.max()
    assert (run(clamped, image * 50)["layer_00"] == plain.clip(0, 6)).all()


def test_a_shortcut_between_maps_that_do_not_line_up_warns(tmp_path):
    with pytest.warns(Macc9Warning, match=r"net.cfg:13: \[shortcut\] maps of 6x6 and 8x8"):
        load(write_cfg(tmp_path, CONV + "[max] size=3 padding=0 [shortcut] from=0"))


@pytest.mark.parametrize("change", [str.upper, lambda text: text.replace("leaky", "Leaky")])
def test_capitals_are_read_with_one_warning_since_darknet_would_not_read_them(change, tmp_path):
    path = write_cfg(tmp_path, CONV * 2)
    path.write_text(change(path.read_text()))
    with pytest.warns(Macc9Warning, match="Darknet would not know them") as caught:
        assert [layer.operation.describe() for layer in load(path).layers] == ["4 3x3/1 leaky"] * 2
    assert len(caught) == 1


def test_the_key_that_darknet_reads_wins_over_an_earlier_one_in_capitals(tmp_path, recwarn):
    assert load(write_cfg(tmp_path, "B1=1E-1 [conv] Filters=2 filters=5")).layers[0].shape[1] == 5
    assert not recwarn
