import lightning

import speechtox


def test_the_parts_work_with_a_users_own_trainer(clips_table, checkpoints):
    system = f"whisper-small:audio.checkpoint={checkpoints['whisper']}:optimisation.learning_rate=0.03"
    module, datamodule = speechtox.lightning_parts(clips_table, system)
    trainer = lightning.Trainer(max_epochs=20, logger=False, enable_progress_bar=False, devices=1)
    trainer.fit(module, datamodule)
    assert trainer.test(module, datamodule, ckpt_path="best", weights_only=True)[0]["test_macro_f1"] == 1
