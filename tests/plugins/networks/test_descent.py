import pytest
import torch

from cascadekit_plugins.networks.descent import Muon


@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (1, 5)])
def test_muon_follows_the_path_of_pytorchs(shape):
    generator = torch.Generator().manual_seed(0)
    start, *gradients = torch.randn(7, *shape, generator=generator)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    optimisers = Muon([ours], 0.05, 0.1), torch.optim.Muon([theirs], 0.05, 0.1, adjust_lr_fn="match_rms_adamw")
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


def test_a_matrix_without_a_gradient_stays_and_one_with_a_zero_gradient_only_decays():
    unused, settled = (torch.nn.Parameter(torch.ones(3, 4)) for _ in range(2))
    settled.grad = torch.zeros(3, 4)
    Muon([unused, settled], 0.5, 0.2).step()
    assert unused.eq(1).all()
    torch.testing.assert_close(settled.data, torch.full((3, 4), 0.9))
