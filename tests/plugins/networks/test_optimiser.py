import pytest
import torch

from cascadekit_plugins.networks.training.optimiser import ADAM_MOMENTA, Optimiser


@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (1, 5), (5,)])
def test_it_follows_the_path_of_pytorchs(shape):
    start, *gradients = torch.randn(7, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = start.clone(), torch.nn.Parameter(start.clone())
    optimiser = Optimiser({"w": ours}, ["w"] * (len(shape) - 1), {"w": 0.05}, 0.1, steps=len(gradients))
    if len(shape) == 2:
        peer = torch.optim.Muon([theirs], 0.05, 0.1, adjust_lr_fn="match_rms_adamw")
    else:
        peer = torch.optim.Adam([theirs], 0.05, ADAM_MOMENTA)
    for index, gradient in enumerate(gradients):
        optimiser.step({"w": gradient}, index)
        theirs.grad, peer.param_groups[0]["lr"] = gradient.clone(), 0.05 * min(1, (5.5 - index) / 6 / 0.7)
        peer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()
