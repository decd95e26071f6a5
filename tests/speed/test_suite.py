import pytest
import torch

from speechtox.speed import suite


@pytest.mark.parametrize(
    ("precision", "avx512", "modes"),
    [
        ("int8+bf16", True, ["int8+bf16", "int8+fp32, AVX2"]),
        ("int8+fp32", True, ["int8+fp32", "int8+fp32, AVX2"]),
        ("int8+fp32", False, ["int8+fp32"]),
        ("bf16", True, ["bf16"]),  # a GPU
    ],
)
def test_a_processor_with_more_than_avx2_is_also_timed_without_it(precision, avx512, modes, monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", precision)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_f": avx512})
    assert list(suite.modes_here()) == modes
