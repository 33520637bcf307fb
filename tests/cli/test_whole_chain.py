"""From images to a key and back, through the command line."""

import json
from pathlib import Path

import unbraid
from unbraid.imaging.fingers.synthetic import write_veins
from unbraid.studies.demo import images as train_demo

SIZE = (36, 48)


def test_images_train_embed_decorrelate_audit_calibrate_enrol_verify(cli, tmp_path, monkeypatch):
    def run(command):
        done = cli(*command.split(), "--json", "-")
        assert done.status == 0, done.err
        return json.loads(done.out)

    monkeypatch.chdir(tmp_path)
    write_veins("veins", persons=48, size=SIZE)
    assert run("train veins -o model --preset tiny")["eer"] < 0.1
    assert run("embed veins --extractor model --unseen -o unseen.npz")["n_persons"] == 24
    width = run("decorrelate unseen.npz --among linear,pca -o transform")["n_components"]
    run("transform unseen.npz -t transform -o features.npz")
    audit = run("audit features.npz --clique-seconds 0")
    assert (audit["n_samples"], audit["n_features"]) == (864, width)
    run("calibrate unseen.npz -t transform --key-bits 24 --max-frr 0.5 -o scheme")

    # Two newcomers, whom neither the network nor the scheme has seen.
    write_veins("newcomers", persons=2, size=SIZE, random_state=1)
    run("embed newcomers --extractor model -o new.npz")
    fingers = sorted(set(unbraid.load("new.npz").labels.tolist()))
    owners = strangers = 0
    for number, finger in enumerate(fingers):
        record, key, again = (Path(f"{number}.{kind}") for kind in ("record", "key", "again"))
        enroll = f"enroll scheme new.npz --no-device-key --identity {finger} --rows 1-3"
        run(f"{enroll} -o {record} --key-out {key}")
        verify = ("verify", "scheme", record, "new.npz", "--rows", "4-6", "--identity")
        if cli(*verify, finger, "--key-out", again).status == 0:
            owners += again.read_bytes() == key.read_bytes()
        strangers += cli(*verify, fingers[number - 6]).status != 3
    assert owners >= 9
    assert strangers == 0


def test_the_demos_images_give_embeddings_of_unseen_persons_only(tmp_path, monkeypatch):
    monkeypatch.setattr(train_demo, "_TRAINING_PERSONS", 1)
    templates = train_demo.synthetic_vein_templates(tmp_path, unseen_persons=2)
    assert templates.values.shape == (72, 64)
    assert set(templates.groups.tolist()) == {"001", "002"}
    assert len(unbraid.load_extractor(tmp_path / "model.safetensors").training_set.digests) == 36
