"""The networks of the scene experiments, and the Logic Tensor Network baseline."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compolab.cnlp.neural import Neural, Symbols, Tensors
from compolab.cnlp.neural.networks import Perceptron
from compolab.cnlp.neural.training import minimise, seeded
from compolab.papers.tran.scenes import PART_OF, TYPES, Boxes


def type_predicate(train: Boxes, seed: int = 0, epochs: int = 20) -> Neural:
    """`type(Box, Type)`: a perceptron trained on the labelled boxes with RMSProp."""
    features = train.features
    predicate = Neural([Tensors(features.shape[1]), Symbols(TYPES)], {1: None}, seed=seed)
    labels = [TYPES[number] for number in train.types]
    options: dict[str, Any] = {"batch_size": 128, "optimiser": torch.optim.RMSprop, "seed": seed}
    return predicate.fit(features, labels, epochs=epochs, **options)


class Containment(nn.Module):
    """Logits from how two boxes overlap: the share of each that lies inside the other.

    With `position` it also sees their shapes, and where the first lies within the second.

    >>> Containment()(torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([[0.0, 0, 2, 2]])).shape
    torch.Size([1, 2])
    """

    def __init__(self, position: bool = False) -> None:
        super().__init__()
        self.position = position
        self.layers = Perceptron(10 if position else 2, (2,))

    def forward(self, part: Tensor, whole: Tensor) -> Tensor:
        part, whole = part[:, -4:], whole[:, -4:]
        inputs = [_ratios(part, whole)]
        if self.position:
            sides = torch.cat([box[:, 2:] - box[:, :2] for box in (part, whole)], dim=1)
            offsets = (part - whole) / sides[:, 2:].repeat(1, 2)
            inputs += [offsets.clamp(-1, 1), (sides.log() + 2) / 4]
        return self.layers(4 * torch.cat(inputs, dim=1))


def _ratios(first: Tensor, second: Tensor) -> Tensor:
    boxes = torch.stack([first[:, -4:], second[:, -4:]], dim=1)
    overlap = (boxes[..., 2:].amin(dim=1) - boxes[..., :2].amax(dim=1)).clamp(min=0).prod(dim=1)
    return overlap[:, None] / (boxes[..., 2:] - boxes[..., :2]).prod(dim=2)


def logic_tensor_network(
    train: Boxes, test: Boxes, *, prior: bool, seed: int = 0, epochs: int = 20
) -> tuple[np.ndarray, np.ndarray]:
    """Train an LTN with ltntorch and RMSProp; return its scores for `test`'s types and pairs.

    It maximises the truth of the labelled examples and, with `prior`, of three axioms: part-of is
    asymmetric, a part's whole has the matching type, and a whole is part of nothing. Its part-of
    predicate sees both boxes and their two containment ratios.
    """
    import ltn

    ops = ltn.fuzzy_ops
    negate = ltn.Connective(ops.NotStandard())
    both, implies = ltn.Connective(ops.AndProd()), ltn.Connective(ops.ImpliesReichenbach())
    for_all = ops.AggregPMeanError(p=2)
    features = torch.tensor(train.features)
    with seeded(seed):
        typer = Perceptron(features.shape[1], (len(TYPES),))
        linker = Perceptron(2 * features.shape[1] + 2, (1,))

    def link(a: Tensor, b: Tensor) -> Tensor:
        return linker(a, b, 4 * _ratios(a, b)).sigmoid()[:, 0]

    # A variable ranges over type scores here, so that the network runs once for all its types.
    is_a = {name: ltn.Predicate(func=lambda s, n=n: s[:, n]) for n, name in enumerate(TYPES)}
    part_of = ltn.Predicate(func=link)
    first, second, linked = map(torch.tensor, train.pairs())
    links, others = linked.nonzero().flatten(), (~linked).nonzero().flatten()
    types = torch.tensor(train.types)

    def variables(pairs: Tensor, typed: bool = False) -> list[Any]:
        values = {"x": features[first[pairs]], "y": features[second[pairs]]}
        if typed:
            values |= {f"{name} types": typer(v).sigmoid() for name, v in values.items()}
        return ltn.diag(*(ltn.Variable(name, value) for name, value in values.items()))

    def every(formula: Any) -> Tensor:
        return for_all(formula.value, dim=0)

    def loss(batch: Tensor) -> Tensor:
        scores, truths = typer(features[batch]).sigmoid(), []
        for number, name in enumerate(TYPES):
            is_one = types[batch] == number
            if is_one.any() and not is_one.all():
                truths.append(every(is_a[name](ltn.Variable("box", scores[is_one]))))
                truths.append(every(negate(is_a[name](ltn.Variable("box", scores[~is_one])))))
        yes, no = (pairs[torch.randint(len(pairs), (len(batch),))] for pairs in (links, others))
        truths += [every(part_of(*variables(yes))), every(negate(part_of(*variables(no))))]
        if prior:
            x, y, x_types, y_types = variables(torch.cat([yes, no]), typed=True)
            holds = part_of(x, y)
            truths.append(every(implies(holds, negate(part_of(y, x)))))
            for name in TYPES:
                premise = both(holds, is_a[name](x_types))
                whole = is_a[PART_OF[name]](y_types) if name in PART_OF else None
                truths.append(every(negate(premise) if whole is None else implies(premise, whole)))
        return 1 - ops.SatAgg()(*truths)

    options: dict[str, Any] = {"batch_size": 256, "optimiser": torch.optim.RMSprop, "seed": seed}
    minimise(loss, [typer, linker], len(features), epochs=epochs, **options)
    with torch.no_grad():
        boxes, (parts, wholes, _) = torch.tensor(test.features), test.pairs()
        return typer(boxes).sigmoid().numpy(), link(boxes[parts], boxes[wholes]).numpy()
