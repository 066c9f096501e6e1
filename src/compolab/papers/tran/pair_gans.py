"""The baselines of Tran's Table 2: GANs that draw two digits at once, given their sum."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from compolab.cnlp.neural import Neural, Symbols, Tensors
from compolab.cnlp.neural.networks import NOISE_SIZE
from compolab.cnlp.neural.training import seeded
from compolab.errors import InputError
from compolab.papers.tran.digits import digit_images
from compolab.papers.tran.networks import DigitCritic, DigitGenerator

MODELS = ("DCGAN", "ACGAN")
SUMS, BATCH = 19, 32


def pair_predicate(seed: int = 0) -> Neural:
    """An untrained `pair(Image, Sum)` that can only draw.

    >>> pair_predicate().generate(0, [10]).shape
    torch.Size([1, 1, 28, 56])
    """
    with seeded(seed):
        generator, critic = DigitGenerator(SUMS, digits=2), DigitCritic(SUMS, digits=2)
    return Neural([Tensors(1, 28, 56), Symbols(range(SUMS))], {0: generator}, critics={0: critic})


def _fresh_pairs(pixels: np.ndarray, labels: np.ndarray) -> Callable[[], tuple[Tensor, Tensor]]:
    """Batches of new pairs, with every sum as likely. A critic learns fixed pairs by rote."""
    images = digit_images(pixels[np.argsort(labels, kind="stable")])
    counts = torch.tensor(np.bincount(labels, minlength=10))

    def draw() -> tuple[Tensor, Tensor]:
        # Four of each sum, so that the critic can see how much their pairs vary.
        sums = torch.randperm(SUMS)[: BATCH // 4].repeat(4)
        left = (sums - 9).clamp(min=0) + (torch.rand(BATCH) * (10 - (sums - 9).abs())).long()
        wanted = torch.stack([left, sums - left])
        rows = (counts.cumsum(0) - counts)[wanted] + (torch.rand(2, BATCH) * counts[wanted]).long()
        return torch.cat(list(images[rows]), dim=3), F.one_hot(sums, SUMS).float()

    return draw


def train(
    model: str, pixels: np.ndarray, labels: np.ndarray, seed: int, steps: int
) -> dict[str, np.ndarray]:
    """The weights of a `pair_predicate`, trained as one of MODELS.

    ACGAN's critic names the sum, which it learns from real pairs alone. DCGAN's is told the sum,
    and is also shown real pairs with a wrong one. Each first studies real pairs for `steps` / 3.
    """
    if model not in MODELS:
        raise InputError(f"{model!r} is no baseline here. Choose from {', '.join(MODELS)}.")
    pair, draw = pair_predicate(seed).cpu().train(), _fresh_pairs(pixels, labels)
    generator, critic = pair.networks["0"], pair.critics["0"]
    drawing, judging = (
        torch.optim.Adam(player.parameters(), 2e-3, betas=(0.5, 0.99), fused=True)
        for player in (generator, critic)
    )
    average = AveragedModel(generator, multi_avg_fn=get_ema_multi_avg_fn(1 - min(1, 20 / steps)))

    def loss(images: Tensor, sums: Tensor, *, real: bool, name_sum: bool) -> Tensor:
        realness, by_sum = critic.heads(images, sums)  # type: ignore[operator]
        if model == "ACGAN":
            named = F.cross_entropy(by_sum, sums) if name_sum else 0
            return F.softplus(-realness if real else realness).mean() + named
        logits = realness + by_sum
        told = (F.softplus(-logits if real else logits) * sums).sum(dim=1)
        wrong = (F.softplus(logits) * (1 - sums)).sum(dim=1) / 6 if name_sum else 0
        return (told + wrong).mean()

    with seeded(seed):
        for step in range(-(steps // 3), steps):
            pairs, sums = draw()
            error = loss(pairs, sums, real=True, name_sum=True)
            if step >= 0:
                fake = generator(torch.randn(BATCH, NOISE_SIZE), sums)
                error = error + loss(fake.detach(), sums, real=False, name_sum=False)
            judging.zero_grad()
            error.backward()
            judging.step()
            if step >= 0:
                drawing.zero_grad()
                error = loss(fake, sums, real=True, name_sum=model == "ACGAN")
                error.backward(inputs=list(generator.parameters()))
                drawing.step()
                average.update_parameters(generator)
        generator.load_state_dict(average.module.state_dict())
        with torch.no_grad():  # batch norm's statistics must be those of the averaged weights
            for _ in range(50):
                generator(torch.randn(BATCH, NOISE_SIZE), draw()[1])
    return pair.weights()
