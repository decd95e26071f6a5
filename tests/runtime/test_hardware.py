"""Devices and clusters, as their libraries and variables present them."""

import pytest
import torch

from speechtox.features.inference import for_inference
from speechtox.runtime import distributed, hardware
from speechtox.runtime.hardware import device


def test_a_gpu_that_this_pytorch_has_no_kernels_for_is_passed_over(monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert hardware.device.__wrapped__().type == "cpu"
    assert "CUDA 12.6" in capsys.readouterr().err


def test_bf16_works_on_hardware_without_it(monkeypatch, capsys):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "bf16")
    monkeypatch.setattr(hardware, "computes_in_bf16", lambda: False)
    layers, rows = torch.nn.Sequential(torch.nn.Linear(4, 3)), torch.ones(2, 4)
    expected = layers(rows)
    assert torch.allclose(
        for_inference(layers, "bf16")(rows.bfloat16().to(device())).float().cpu(), expected, atol=0.05
    )
    assert "emulated" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variables", "processes", "rank"),
    [({}, 2, 1), ({"SLURM_JOB_NAME": "bash"}, 1, 0), ({"SLURM_PTY_PORT": "40000"}, 1, 0)],
    ids=["srun -n 2", "a shell by its name", "srun --pty"],
)
def test_slurm(monkeypatch, variables, processes, rank):
    step = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1", "SLURM_JOB_NAME": "speechtox"}
    for name, value in (step | variables).items():
        monkeypatch.setenv(name, value)
    assert (distributed.world_size(), distributed.rank(), distributed.nodes()) == (processes, rank, 1)
