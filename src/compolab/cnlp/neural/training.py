"""The two training loops: one for any loss over examples, and one for a conditional GAN."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from compolab.cnlp.neural.networks import NOISE_SIZE, as_input
from compolab.errors import InputError, whole

Optimiser = Callable[..., torch.optim.Optimizer]
is_training = ContextVar("is_training", default=False)
"""Whether one of these loops is running, and so has set the networks' modes."""


def best_device() -> torch.device:
    """A GPU when there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block and leave the caller's random state as it was.

    >>> with seeded(0): first = torch.rand(1)
    >>> with seeded(0): torch.equal(first, torch.rand(1))
    True
    """
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(whole(seed, "seed"))
        yield


@contextmanager
def in_mode(network: nn.Module, training: bool) -> Iterator[None]:
    """Train or evaluate inside the block, and then give each part its own mode back."""
    modes = [(module, module.training) for module in network.modules()]
    network.train(training)
    try:
        yield
    finally:
        for module, mode in modes:
            module.training = mode


@contextmanager
def all_or_nothing(network: nn.Module) -> Iterator[None]:
    """Put the weights back if the block is refused or interrupted."""
    before = [(tensor, tensor.detach().clone()) for tensor in _state(network)]
    try:
        yield
    except BaseException:
        for tensor, old in before:
            tensor.detach().copy_(old)
        network.zero_grad()
        raise


def _state(network: nn.Module) -> list[Tensor]:
    tensors = (*network.parameters(), *network.buffers())
    return [tensor for tensor in tensors if not nn.parameter.is_lazy(tensor)]


@contextmanager
def _training(networks: nn.Module, seed: int) -> Iterator[None]:
    if torch.is_inference_mode_enabled():
        raise InputError("Nothing can be trained under torch.inference_mode(). Leave that block.")
    outer = is_training.set(True)
    try:
        with all_or_nothing(networks), in_mode(networks, True), torch.enable_grad(), seeded(seed):
            yield
            if not all(weight.isfinite().all() for weight in networks.parameters()):
                raise InputError(
                    "Training ended in NaN or infinite weights, and was undone. "
                    "Check the inputs, or lower the rate."
                )
    finally:
        is_training.reset(outer)


def _learnable(network: nn.Module) -> list[nn.Parameter]:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    if not weights:
        raise InputError("There is nothing to train: no weight of the networks needs a gradient.")
    return weights


def minimise(
    loss: Callable[[Tensor], Tensor],
    networks: Iterable[nn.Module],
    examples: int,
    *,
    epochs: int = 10,
    batch_size: int = 64,
    rate: float = 3e-3,
    optimiser: Optimiser = torch.optim.Adam,
    seed: int = 0,
    after_step: Callable[[int], object] | None = None,
) -> list[float]:
    """Train `networks` on `loss(example numbers)`, and return the loss of each step.

    The learning rate rises to `rate` over the first tenth of the steps, then falls to zero. An
    error or an interruption leaves the weights as they were.

    >>> line = nn.Linear(1, 1)
    >>> x = torch.linspace(-1, 1, 64)[:, None]
    >>> error = lambda batch: (line(x[batch]) - 2 * x[batch]).square().mean()
    >>> minimise(error, [line], len(x), epochs=200, rate=0.1)[-1] < 1e-3
    True
    """
    if min(examples, epochs, batch_size) < 1:
        raise InputError("Training needs at least one example, one epoch and a batch of one.")
    epochs, batch_size = whole(epochs, "epochs"), whole(batch_size, "batch_size")
    if not 0 <= rate < math.inf:
        raise InputError(f"rate is {rate}. Give a small positive number.")
    modules = nn.ModuleList(networks)
    descent = optimiser(_learnable(modules), lr=float(rate))
    batches = math.ceil(examples / batch_size)
    steps = epochs * batches
    schedule = torch.optim.lr_scheduler.LambdaLR(
        descent, lambda step: min(10 * (step + 1) / steps, (1 - step / steps) / 0.9, 1)
    )
    losses: list[float] = []
    with _training(modules, seed):
        for _ in range(epochs):
            for batch in torch.randperm(examples).tensor_split(batches):
                value = loss(batch)
                descent.zero_grad()
                value.backward()
                descent.step()
                schedule.step()
                losses.append(value.item())
                if after_step:
                    after_step(len(losses))
    return losses


def _critic_loss(critic: nn.Module, x: Tensor, given: Sequence[Tensor], real: bool) -> Tensor:
    verdict = critic(x, *given)
    logit, extra = verdict if isinstance(verdict, tuple) else (verdict, 0.0)
    return F.softplus(-logit if real else logit).mean() + extra


def train_gan(
    generator: nn.Module,
    critic: nn.Module,
    real: Tensor,
    given: Sequence[Tensor],
    *,
    steps: int,
    batch_size: int = 64,
    rate: float = 2e-3,
    seed: int = 0,
) -> None:
    """Train `generator(noise, *given)` against `critic(tensor, *given)` to produce `real`.

    The generator ends as a running average of its weights, which is steadier than the last step.
    """
    steps, batch_size = whole(steps, "steps", 1), whole(batch_size, "batch_size", 1)
    weights, players = _learnable(generator), nn.ModuleList([generator, critic])
    generator_descent, critic_descent = (
        torch.optim.Adam(_learnable(player), rate, betas=(0.5, 0.99), fused=True)
        for player in players
    )
    average = AveragedModel(generator, multi_avg_fn=get_ema_multi_avg_fn(1 - min(1, 10 / steps)))

    def draw() -> tuple[Tensor, Tensor, list[Tensor]]:
        batch = torch.randint(len(real), (batch_size,))
        noise = torch.randn(batch_size, NOISE_SIZE)
        columns = (real[batch], noise, *(column[batch] for column in given))
        true, noise, *conditions = (as_input(generator, column.detach()) for column in columns)
        return true, noise, conditions

    with _training(players, seed):
        for _ in range(steps):
            true, noise, conditions = draw()
            fake = generator(noise, *conditions)
            loss = _critic_loss(critic, true, conditions, real=True)
            loss = loss + _critic_loss(critic, fake.detach(), conditions, real=False)
            critic_descent.zero_grad()
            loss.backward()
            critic_descent.step()
            loss = _critic_loss(critic, fake, conditions, real=True)
            generator_descent.zero_grad()
            loss.backward(inputs=weights)
            generator_descent.step()
            average.update_parameters(generator)
        generator.load_state_dict(average.module.state_dict())
        with torch.no_grad():  # batch norm's statistics must be those of the averaged weights
            for _ in range(50):
                _, noise, conditions = draw()
                generator(noise, *conditions)
