import lightning
import pytest
import torchmetrics
from sklearn import metrics as reference

import speechtox
from speechtox.errors import InputError
from support.common import saved


def test_the_parts_work_with_a_users_own_trainer(clips_table, checkpoints):
    system = f"whisper-small:audio.checkpoint={checkpoints['whisper']}:optimisation.learning_rate=0.03"
    module, datamodule = speechtox.lightning_parts(clips_table, system)
    trainer = lightning.Trainer(max_epochs=20, logger=False, enable_progress_bar=False, devices=1)
    trainer.fit(module, datamodule)
    assert trainer.test(module, datamodule, ckpt_path="best", weights_only=True)[0]["test_macro_f1"] == 1


def test_a_datamodule_from_a_tasks_name_and_a_module_from_its_checkpoint(cold_cache):
    datamodule = speechtox.DataModule("demo", "mfcc-lstm")
    assert not cold_cache.exists()  # making one does no work
    datamodule.prepare_data()
    assert len(list(cold_cache.glob("features/Mfcc-*/*/*"))) > 300
    assert not datamodule.splits  # and leaves no state, as Lightning asks
    datamodule.setup("fit")
    assert sum(len(labelled.targets) for labelled in datamodule.test_dataloader()) == 72

    module = datamodule.new_module()
    assert any(isinstance(part, torchmetrics.Metric) for part in module.modules())
    trainer = lightning.Trainer(max_epochs=1, logger=False, enable_progress_bar=False, devices=1)
    trainer.fit(module, datamodule)
    restored = speechtox.Module.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert restored.hparams.class_names == ["non-hostile", "hostile"]
    assert restored.audio.mean.abs().max() > 1  # the training clips' statistics came along
    fresh = speechtox.DataModule("demo", "mfcc-lstm")  # the Trainer calls prepare_data and setup
    (scores,) = trainer.test(restored, fresh, verbose=False)
    assert [scores] == trainer.test(module, datamodule, verbose=False)
    rows = {position: row for part in trainer.predict(restored, fresh) for position, row in part.items()}
    labels = [rows[position].argmax() for position in range(72)]
    assert scores["test_macro_f1"] == pytest.approx(
        reference.f1_score(fresh.splits["test"].target, labels, average="macro")
    )


def test_the_default_system_suits_the_task(clips_table, texts):
    names = [speechtox.DataModule(task).recipe.name for task in (clips_table, saved(texts))]
    assert names == ["attentive-fusion", "cnn"]
    with pytest.raises(InputError, match="not a network"):
        speechtox.DataModule(clips_table, "ngram")
