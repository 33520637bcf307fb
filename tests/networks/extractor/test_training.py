from dataclasses import replace

import numpy as np
import pytest
import torch

from unbraid import InputError
from unbraid.networks.extractor import trainer
from unbraid.networks.extractor import training as extractor_training
from unbraid.networks.extractor.recipes import PRESETS
from unbraid.networks.extractor.trainer import Trainer, last_images
from unbraid.networks.extractor.training import fit_extractor
from unbraid.networks.hsic.penalty import HSICPenalty

CPU = torch.device("cpu")
LABELS = np.repeat(np.arange(12), 4)
_rng = np.random.default_rng(0)
_coarse = _rng.random((12, 1, 4, 4))[LABELS] + 0.2 * _rng.random((48, 1, 4, 4))
PIXELS = (50_000 * _coarse.repeat(8, 2).repeat(8, 3)).astype(np.uint16)

ONE_CYCLE = replace(PRESETS["tiny"], epochs=4, width=8, dropout=0.1, augment=True, mirror=True)
PLATEAU = replace(
    PRESETS["densenet161"], backbone="test_resnet", weights="random", epochs=4, batch_size=16
)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr(extractor_training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(extractor_training, "WORK_PER_WRITE", 0)

    def run(recipe, name, seed=0, **options):
        path = tmp_path / name
        return fit_extractor(
            PIXELS, LABELS, recipe, device=CPU, seed=seed, checkpoint=path, **options
        )

    return run


@pytest.mark.parametrize("recipe", [ONE_CYCLE, PLATEAU])
def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(fit, monkeypatch, recipe):
    whole, record = fit(recipe, "whole")
    run_epoch = Trainer.run_epoch

    def interrupted(self, advance):
        run_epoch(self, advance)
        if len(self.history) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run_epoch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fit(recipe, "broken")
    resumed, later = fit(recipe, "broken")
    assert later["resumed_after_epoch"] == 2
    assert later["history"] == record["history"]
    assert np.array_equal(resumed.embed(PIXELS), whole.embed(PIXELS))


def test_another_runs_checkpoint_is_neither_used_nor_lost_unasked(fit):
    recipe, state = replace(ONE_CYCLE, epochs=1), torch.get_rng_state()
    _, first = fit(recipe, "shared")
    with pytest.raises(InputError, match="other images, settings or seed"):
        fit(recipe, "shared", seed=1)
    _, second = fit(recipe, "shared", seed=1, discard_other=True)
    assert second["resumed_after_epoch"] == 0
    assert second["history"] != first["history"]
    assert torch.equal(torch.get_rng_state(), state)


def test_the_papers_recipe_keeps_the_epoch_of_least_validation_loss(fit, monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 3.0, 1.0])
    monkeypatch.setattr(Trainer, "_validate", lambda _: next(losses))
    longer, record = fit(replace(PLATEAU, epochs=3), "longer")
    shorter, _ = fit(replace(PLATEAU, epochs=2), "shorter")
    assert record["kept_epoch"] == 2
    assert np.array_equal(longer.embed(PIXELS), shorter.embed(PIXELS))


def test_validation_takes_each_identitys_last_image_but_never_its_only_one():
    assert np.flatnonzero(last_images(np.array([0, 1, 0, 2, 1, 1, 0]))).tolist() == [5, 6]


def test_the_hsic_penalty_lowers_dependence(tmp_path):
    """Twelve identities would show no dependence to lower."""
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(60), 2)
    coarse = rng.random((60, 1, 4, 4))[labels] + 0.1 * rng.random((120, 1, 4, 4))
    pixels = (50_000 * coarse.repeat(8, 2).repeat(8, 3)).astype(np.uint16)

    def dependence(weight, seed):
        recipe = replace(PRESETS["tiny"], width=16, epochs=3, whiten=False, hsic=weight)
        path = tmp_path / f"{weight}-{seed}"
        extractor, _ = fit_extractor(pixels, labels, recipe, device=CPU, seed=seed, checkpoint=path)
        features = torch.from_numpy(extractor.embed(pixels))
        return HSICPenalty()(features, torch.from_numpy(labels)).item()

    with_it, without = (sum(dependence(w, seed) for seed in range(3)) for w in (300.0, 0.0))
    assert with_it < 0.85 * without


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_trains_and_resumes(fit, monkeypatch, dtype):
    monkeypatch.setattr(trainer, "training_dtype", lambda _: dtype)
    recipe = replace(ONE_CYCLE, epochs=1, hsic=1.0)
    extractor, record = fit(recipe, "mixed")
    assert record["precision"] in str(dtype)
    assert np.array_equal(fit(recipe, "mixed")[0].embed(PIXELS), extractor.embed(PIXELS))


def test_divergence_is_reported(fit, monkeypatch):
    monkeypatch.setattr(Trainer, "_step", lambda *_: torch.full((2,), torch.nan))
    with pytest.raises(InputError, match="diverged in epoch 1"):
        fit(ONE_CYCLE, "diverging")


@pytest.mark.parametrize("preset", ["densenet161", "resnext101"])
def test_the_papers_backbones_take_a_step_on_every_layer(preset):
    recipe = replace(PRESETS[preset], weights="random")
    run = Trainer(PIXELS[:12], LABELS[:12], recipe, "random", CPU)
    run.run_epoch(lambda _: None)
    assert np.isfinite([run.history[0].loss, run.history[0].validation_loss]).all()
    assert all(parameter.grad is not None for parameter in run.learned.parameters())
