import torch

from aspectra.training.optimizers import Muon


def test_muon_matches_pytorch_implementation():
    generator = torch.Generator().manual_seed(0)
    for shape in ((8, 24), (24, 8)):
        actual, expected = (torch.ones(shape, requires_grad=True) for _ in range(2))
        optimizers = Muon([actual], 0.1, 0.2), torch.optim.Muon([expected], 0.1, 0.2, adjust_lr_fn="match_rms_adamw")
        for _ in range(4):
            actual.grad = expected.grad = torch.randn(shape, generator=generator)
            for optimizer in optimizers:
                optimizer.step()
        assert (actual - 1).abs().mean() > 0.05
        torch.testing.assert_close(actual, expected, atol=0.005, rtol=0)  # PyTorch's rounds to bfloat16
