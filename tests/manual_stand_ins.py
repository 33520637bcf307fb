"""Tiny synthetic stand-ins for the files that the manual's examples name."""

from pathlib import Path

import numpy as np
from PIL import Image
from synthetic_palms import capture

from unbraid.data.synthetic import entangled_embeddings
from unbraid.imaging.fingers.simulator import SimulatedSensor

DATA = entangled_embeddings(120, 6, 40, sources=36, correlation=0.98)
SENSOR = SimulatedSensor((120, 160), roll=5, ease=2)
FINGERS, PALM_PERSONS = 15, 15
# The number of somebody whom no calibration has seen.
NEWCOMER = 100


def embeddings(name, columns=slice(None)):
    np.savez(name, embeddings=DATA.values[:, columns], labels=DATA.labels)


def pictures(folder, frames, suffix):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(f"{folder}/{number}.{suffix}")


def fingers(name):
    for number in range(FINGERS):
        finger(f"{name}/{number}", number)


def palms(name):
    for person in range(PALM_PERSONS):
        (folder := Path(name, str(person), "left")).mkdir(parents=True)
        for number, sample in enumerate(("1_1", "1_2", "1_3", "2_1")):
            Image.fromarray(capture(person, number)).save(folder / f"{sample}.png")


def patterns(name, person):
    """Coarse random blocks, which any extractor can tell apart."""
    rng = np.random.default_rng(person)
    frames = rng.uniform(40, 215, (8, 8)) + rng.normal(0, 3, (4, 8, 8))
    pictures(name, np.kron(frames, np.ones((4, 4))).astype(np.uint8), "png")


def people(name, first=0):
    for person in range(first, first + 60):
        patterns(f"{name}/{person}", person)


def onnx_model(name):
    import onnx

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        pooling (float[n, 3, 32, 32] image) => (float[n, 192] features) {
            pooled = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(image)
            features = Flatten(pooled)
        }
    """)
    onnx.save(model, name)


def finger_scheme(name):
    from finger_schemes import CURRENT

    CURRENT.save(name)


def finger(name, number):
    pictures(name, SENSOR.captures(number, 4), "bmp")


FIRST_HALF, SECOND_HALF = slice(20), slice(20, None)
STAND_INS = {
    "embeddings.npz": embeddings,
    "faces.npz": lambda name: embeddings(name, FIRST_HALF),
    "voices.npz": lambda name: embeddings(name, SECOND_HALF),
    "alice_faces.npy": lambda name: np.save(name, DATA.values[:3, FIRST_HALF]),
    "alice_voices.npy": lambda name: np.save(name, DATA.values[:3, SECOND_HALF]),
    "ours.npz": lambda name: embeddings(name, FIRST_HALF),
    "theirs.npz": lambda name: embeddings(name, SECOND_HALF),
    "fingers": fingers,
    "alice": lambda name: finger(name, NEWCOMER),
    "bob": lambda name: finger(name, NEWCOMER + 1),
    "sensor.scheme": finger_scheme,
    "palms": palms,
    "carol": lambda name: pictures(name, [capture(NEWCOMER, n) for n in range(4)], "png"),
    "veins": lambda name: people(name, first=200),
    "others": people,
    "dave": lambda name: patterns(name, NEWCOMER),
    "faces": people,
    "arcface.onnx": onnx_model,
}


def provide(code):
    """Write each stand-in that `code` names, unless it writes that file itself."""
    for name, write in STAND_INS.items():
        is_file = "." in name
        forms = [name] if is_file else [f" {name}/", f'Path("{name}")']
        if any(form in code for form in forms) and not (is_file and f"-o {name}" in code):
            write(name)
