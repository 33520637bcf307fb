"""ONNX models as exporters really write them, and the depth at which they are fed."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info

from unbraid import BadCapture, InputError, Scheme, load_extractor
from unbraid.imaging.models.opening import as_extractor, reopen

WEIGHTS = np.random.default_rng(0).normal(size=(16 * 24, 12)).astype(np.float32)
PICTURES = np.random.default_rng(1).integers(0, 256, (5, 16, 24), np.uint8)
LINEAR = PICTURES.reshape(5, -1) / 255 @ WEIGHTS
TOKENS = [
    make_node("Reshape", ["linear", "by_token"], ["tokens"]),
    make_node("ReduceMean", ["tokens"], ["pooled"], axes=[1], keepdims=0),
]


def model(folder, nodes=(), outputs=("linear",), batch=-1, inputs=(), **saving):
    constants = {
        "flat": np.array([batch, 16 * 24]),
        "weights": WEIGHTS,
        "by_token": np.array([-1, 3, 4]),
    }
    graph = make_graph(
        [
            make_node("Reshape", ["image", "flat"], ["pixels"]),
            make_node("MatMul", ["pixels", "weights"], ["linear"]),
            *nodes,
        ],
        "model",
        [*inputs, make_tensor_value_info("image", TensorProto.FLOAT, ["n", 1, 16, 24])],
        [make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    built = make_model(graph, opset_imports=[make_opsetid("", 17)], ir_version=8)
    onnx.save(built, folder / "m.onnx", **saving)
    return folder / "m.onnx"


def opened(path, **options):
    return load_extractor(path, scaling="0..1", **options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("batch", [-1, 2])
@pytest.mark.parametrize(
    ("node", "message"),
    [
        (make_node("ReduceMean", ["linear"], ["shift"], axes=[0]), "others in its batch"),
        (make_node("ReduceMax", ["image"], ["shift"], keepdims=0), "others in its batch"),
        (make_node("RandomNormalLike", ["linear"], ["shift"], seed=1.0), "at each run"),
        (make_node("RandomNormalLike", ["linear"], ["shift"], scale=0.003), "at each run"),
        (make_node("Identity", ["linear"], ["shift"]), "same for every picture"),
    ],
)
def test_an_unsteady_model_is_refused(tmp_path, node, message, batch):
    nodes = [node, make_node("Sub", ["linear", "shift"], ["out"])]
    with pytest.raises(InputError, match=message):
        opened(model(tmp_path, nodes, ["out"], batch))


def test_statistics_that_fail_on_one_picture_are_blamed_on_the_batch(tmp_path):
    nodes = [
        make_node("ReduceMean", ["linear"], ["mean"], axes=[0]),
        make_node("Sub", ["linear", "mean"], ["centred"]),
        make_node("ReduceL2", ["centred"], ["deviation"], axes=[0]),
        make_node("Div", ["centred", "deviation"], ["out"]),
    ]
    with pytest.raises(InputError, match="others in its batch"):
        opened(model(tmp_path, nodes, ["out"]))


@pytest.mark.parametrize("batch", [1, 2, 8])
def test_a_batch_that_is_fixed_inside_is_found(tmp_path, batch):
    assert_close(opened(model(tmp_path, batch=batch)).embed(PICTURES), LINEAR)


@pytest.mark.parametrize("kind", ["Squeeze", "Flatten"])
def test_an_output_that_loses_its_batch_axis_serves(tmp_path, kind):
    node = make_node(kind, ["linear"], ["out"], **({"axis": 0} if kind == "Flatten" else {}))
    assert_close(opened(model(tmp_path, [node], ["out"])).embed(PICTURES), LINEAR)


def test_the_output_is_the_one_vector_or_is_asked_for(tmp_path):
    pooled = LINEAR.reshape(5, 3, 4).mean(axis=1)
    assert_close(opened(model(tmp_path, TOKENS, ["tokens", "pooled"])).embed(PICTURES), pooled)
    path = model(tmp_path, TOKENS, ["linear", "pooled"])
    with pytest.raises(InputError, match=r"which output.*linear \(12,\), pooled \(4,\)"):
        opened(path)
    stored = opened(path, output="pooled").description
    assert_close(reopen(stored, None, tmp_path).embed(PICTURES), pooled)
    with pytest.raises(InputError, match="fed otherwise"):
        reopen(stored, opened(path, output="linear"), tmp_path)


def test_weights_beside_a_model_are_read_and_fingerprinted(tmp_path):
    extractor = opened(model(tmp_path, save_as_external_data=True, location="m.onnx.data"))
    assert_close(extractor.embed(PICTURES), LINEAR)
    stored = extractor.description
    (tmp_path / "new").write_bytes((2 * WEIGHTS).tobytes())
    (tmp_path / "new").replace(tmp_path / "m.onnx.data")
    with pytest.raises(InputError, match="another extractor"):
        reopen(stored, None, tmp_path)
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(InputError, match=r"m\.onnx\.data', which must lie beside it"):
        reopen(stored, None, tmp_path)


def test_a_further_input_is_named(tmp_path):
    flag = make_tensor_value_info("is_training", TensorProto.BOOL, [])
    with pytest.raises(InputError, match="asks for is_training"):
        opened(model(tmp_path, inputs=[flag]))


def test_the_depth_is_settled_for_the_set_and_stored(tmp_path):
    ten_bits = PICTURES.astype(np.uint16) * 4
    ten_bits[0] //= 8
    expected = ten_bits.reshape(5, -1) / 1023 @ WEIGHTS
    extractor = opened(model(tmp_path))
    assert_close(extractor.embed(ten_bits), expected)
    again = reopen(extractor.description, None, tmp_path)
    assert_close(again.embed(ten_bits[0]), expected[:1])
    with pytest.raises(BadCapture, match="more than the 10 bits"):
        again.embed(ten_bits * 64)
    assert_close(as_extractor(extractor).embed(PICTURES.astype(np.uint16) * 257), LINEAR)


def test_a_stray_deep_picture_does_not_blacken_the_set(tmp_path):
    ten_bits = np.tile(PICTURES, (3, 1, 1)).astype(np.uint16) * 4
    ten_bits[7] *= 64
    with pytest.raises(InputError, match="such as number 7, fill all"):
        opened(model(tmp_path)).embed(ten_bits)
    assert_close(opened(model(tmp_path)).embed(ten_bits[6:8])[1], LINEAR[2] * 255 * 256 / 65535)


def test_ten_bits_are_refused_where_the_calibration_had_eight(tmp_path):
    extractor = reopen(opened(model(tmp_path)).description, None, tmp_path)
    blocks = np.kron(PICTURES[0, :4, :6], np.ones((8, 8))).astype(np.uint16)
    assert extractor.fault_in(257 * blocks, 0) is None
    assert "nearly black" in extractor.fault_in(4 * blocks, 0).reason


def test_a_description_without_depth_or_output_reads_as_it_did(tmp_path):
    path = model(tmp_path, TOKENS, ["tokens", "pooled"])
    old = {k: x for k, x in opened(path).description.items() if k not in ("depth", "output")}
    for given in (None, opened(path)):
        found = reopen(old, given, tmp_path).embed(PICTURES.astype(np.uint16))
        assert_close(found, LINEAR / 257)


@pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
def test_calibration_settles_on_the_whole_set(tmp_path):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(80), 4)
    blocks = rng.integers(200, 900, (80, 4, 6))[labels] + rng.normal(0, 8, (320, 4, 6))
    pictures = np.kron(blocks, np.ones((4, 4))).astype(np.uint16)
    pictures[-1, :4, :4] = 1500
    extractor = load_extractor(model(tmp_path), scaling="0..1")
    fitted = Scheme.fit(pictures, labels, key_bits=8, extractor=extractor, allow_weak=True)
    scheme = Scheme.from_bytes(fitted.to_bytes(), extractor=tmp_path / "m.onnx")
    assert scheme._parts.front.depth == 12
    assert scheme._parts.front.read([pictures[0], pictures[0] * 64])[1].code == "too_deep"
