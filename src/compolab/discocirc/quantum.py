"""The paper's quantum model: a qubit a noun, Sim4 on two wires and Euler rotations on one."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch

from compolab.aspects.values import choice
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Question
from compolab.discocirc.kernels import signals, statevector
from compolab.discocirc.kernels.adam import Adam
from compolab.discocirc.kernels.loss import LOSSES
from compolab.discocirc.kernels.statevector import CRX, RX0, RX1, RZ0, RZ1
from compolab.discocirc.tensors import MAX_BITS, TensorModel, to_front


def rx(turns: torch.Tensor) -> torch.Tensor:
    """A rotation about X by an angle in full turns."""
    c, s = torch.cos(torch.pi * turns) + 0j, -1j * torch.sin(torch.pi * turns)
    return torch.stack([c, s, s, c]).reshape(2, 2)


def rz(turns: torch.Tensor) -> torch.Tensor:
    """A rotation about Z by an angle in full turns."""
    return torch.diag(torch.exp(1j * torch.pi * torch.stack([-turns, turns])))


def unitary(angles: torch.Tensor, qubits: int) -> torch.Tensor:
    """Rx Rz Rx on one qubit, or layers of Sim4 on two (Figure 5)."""
    if qubits == 1:
        return rx(angles[2]) @ rz(angles[1]) @ rx(angles[0])
    gates = []
    for x0, x1, z0, z1, controlled in angles.reshape(-1, 5):
        crx = torch.block_diag(torch.eye(2), rx(controlled))
        gates += [torch.kron(rx(x0), rx(x1)), torch.kron(rz(z0), rz(z1)), crx]
    return reduce(lambda before, gate: gate @ before, gates)


@dataclass(kw_only=True, eq=False)
class Quantum(TensorModel):
    """Unitary boxes, simulated exactly. Angles are in full turns and start uniform in [0, 1).

    The "log" loss is -log(s_true / (s_yes + s_no)); "contrast" is that of `Markov`. "softmax"
    is the paper's author's: log(1 + exp(1 - 2p)), where p = sigmoid(s_true - s_false).

    >>> from compolab import babi
    >>> train = babi.generate([2, 3], 200)
    >>> Quantum(seed=0, epochs=20).fit(train, progress=False).accuracy(train) > 0.8
    True
    """

    epochs: int = 40
    learning_rate: float = 5e-4
    batch_size: int = 1
    layers: int = 3
    loss: str = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_whole("layers", 1, 100)
        self.loss = choice(self.loss, "loss", LOSSES)

    def initial(self, arity: int, rng: np.random.Generator) -> np.ndarray:
        """Three angles for a noun or a box on one wire, and five a layer for one on two."""
        return rng.random(5 * self.layers if arity == 2 else 3)

    def matrices(self, weights: torch.Tensor, arity: int) -> torch.Tensor:
        """Unitaries; a noun is the one that its angles give, applied to |0>."""
        return torch.stack([unitary(angles, max(arity, 1)) for angles in weights])[..., : 2**arity]

    def definition(self, question: Question, weights: dict[str, torch.Tensor]) -> torch.Tensor:
        """The chance of finding the two asked qubits in each assertion's state."""
        story = to_front(self.state(question.story, weights), question.story, question.yes.wires)
        claims = torch.stack(
            [self.state(a, weights).flatten() for a in (question.yes, question.no)]
        )
        amplitudes = claims.conj() @ story
        return (amplitudes.real**2 + amplitudes.imag**2).sum(dim=1)

    def effect(self, fragment: Diagram, assertion: Diagram) -> np.ndarray:
        """The projector U†(|a><a| ⊗ 1)U, for the fragment's unitary U and the assertion a."""
        bra = self.state(assertion).flatten().conj()
        rows = bra @ to_front(self.process(fragment), fragment, assertion.wires)
        rows = rows.reshape(-1, 2 ** len(fragment.wires))
        return (rows.mH @ rows).numpy()

    def _prepare(self, plans: plan.Plans) -> plan.Plans:
        plan.refuse_wide(np.diff(plans.wire_start), MAX_BITS, "qubits")
        return plans

    def _run(
        self, stories: plan.Plans, order: np.ndarray, adam: Adam, batch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rotations = {
            plan.ON_PERSON: [RX0, RZ0, RX0],
            plan.ON_NOUN: [RX1, RZ1, RX1],
            plan.ON_BOTH: [RX0, RX1, RZ0, RZ1, CRX] * self.layers,
        }
        # A noun is prepared as if on the person's wire.
        sides = [self._sides.get(word, plan.ON_PERSON) for word in self.words]
        kinds = np.array([kind for side in sides for kind in rotations[side]])
        loss = LOSSES.index(self.loss)
        return signals.call(
            statevector.run,
            self.parameters,
            kinds,
            self._lexicon,
            stories,
            order,
            adam,
            batch,
            loss,
        )
