"""Sequence models that read a question and its story as plain words, with no diagram."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn

from compolab.babi import Example
from compolab.errors import InputError, whole

PAD, UNKNOWN = 0, 1
QUESTION_WORDS = 5


def _words(example: Example) -> list[str]:
    # The question comes first, so that a reader knows what to look for.
    return re.findall(r"[^\s.?]+|[.?]", f"{example.question} {example.story}")


@dataclass(kw_only=True, eq=False)
class Reader(ABC):
    """Trained by Adam on the logistic loss; keeps the epoch that is most accurate on `valid`."""

    seed: int = 0
    width: int = 32
    epochs: int = 20
    learning_rate: float = 3e-3
    batch_size: int = 32

    def __post_init__(self) -> None:
        self.seed = whole(self.seed, "seed", 0)
        for name in ("width", "epochs", "batch_size"):
            setattr(self, name, whole(getattr(self, name), name, 1))

    @abstractmethod
    def encoder(self) -> nn.Module:
        """A module from (embedded words, which of them are real) to one vector a story."""

    def fit(self, train: Sequence[Example], valid: Sequence[Example] | None = None) -> Self:
        """Train from the seed. Without `valid`, the epoch is selected on `train`.

        If it is refused or interrupted, the model stays as it was.
        """
        train, valid = list(train), [] if valid is None else list(valid)
        if not train or not all(isinstance(example, Example) for example in train + valid):
            raise InputError("train and valid must be lists of one or more babi.Example.")
        trained = copy.copy(self)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(self.seed)
            trained._train(train, valid or train)
        vars(self).update(vars(trained))
        return self

    def _train(self, train: list[Example], valid: list[Example]) -> None:
        words = sorted({word for example in train for word in _words(example)})
        self._number = {word: number for number, word in enumerate(words, UNKNOWN + 1)}
        stories, judged = self._encode(train), self._encode(valid)
        answers = torch.tensor([float(example.answer) for example in train])
        truth, best = np.array([example.answer for example in valid]), -1.0
        layers = nn.Embedding(len(words) + 2, self.width), self.encoder(), nn.Linear(self.width, 1)
        self._network = nn.ModuleList(layers)
        optimiser = torch.optim.Adam(self._network.parameters(), self.learning_rate, fused=True)
        for _ in range(self.epochs):
            self._network.train()
            for batch in self._batches(stories, shuffle=True):
                logits = self._logits([stories[i] for i in batch])
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(logits, answers[batch]).backward()
                nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
                optimiser.step()
            accuracy = float(np.mean(self._answers(judged) == truth))
            if accuracy >= best:
                best, kept = accuracy, copy.deepcopy(self._network)
        self._network = kept

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        """The answer to each example. All words that training never showed read alike."""
        if not hasattr(self, "_network"):
            raise InputError("the model has no words yet. Call fit(train) first.")
        return self._answers(self._encode(examples))

    @property
    def n_parameters(self) -> int:
        """How many numbers are trained."""
        return sum(weights.numel() for weights in self._network.parameters())

    def _encode(self, examples: Sequence[Example]) -> list[torch.Tensor]:
        return [torch.tensor([self._number.get(w, UNKNOWN) for w in _words(e)]) for e in examples]

    def _batches(self, stories: list[torch.Tensor], shuffle: bool) -> list[torch.Tensor]:
        """Batches of stories of like length, which need little padding."""
        lengths = torch.tensor([float(len(story)) for story in stories])
        if not shuffle:
            return list(lengths.argsort().split(self.batch_size)) if stories else []
        batches = (lengths + 10 * torch.rand(len(stories))).argsort().split(self.batch_size)
        return [batches[i] for i in torch.randperm(len(batches))]

    def _logits(self, stories: list[torch.Tensor]) -> torch.Tensor:
        embed, encode, decide = self._network
        words = nn.utils.rnn.pad_sequence(stories, batch_first=True, padding_value=PAD)
        logits: torch.Tensor = decide(encode(embed(words), words != PAD))[:, 0]
        return logits

    @torch.no_grad()
    def _answers(self, stories: list[torch.Tensor]) -> np.ndarray:
        self._network.eval()
        answers = np.zeros(len(stories), bool)
        for batch in self._batches(stories, shuffle=False):
            answers[batch.numpy()] = (self._logits([stories[i] for i in batch]) > 0).numpy()
        return answers


def _with_question(words: torch.Tensor) -> torch.Tensor:
    """Each word beside its product with the question's mean word, which both readers are given.

    Left to match the question's nouns for itself, neither learns the task from a thousand stories.
    """
    question = words[:, :QUESTION_WORDS].sum(dim=1, keepdim=True) / QUESTION_WORDS**0.5
    return torch.cat([words, words * question], dim=2)


class _Recurrent(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * width, width, batch_first=True)

    def forward(self, words: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.lstm(_with_question(words))[0]
        return states[torch.arange(len(words)), real.sum(dim=1) - 1]


class _Block(nn.Module):
    """A pre-norm encoder layer of two heads. Unlike torch's, it can update the first word alone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.memory = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, states: torch.Tensor, real: torch.Tensor, updated: int) -> torch.Tensor:
        normed = self.norm(states)
        parts = self.query(normed[:, :updated]), *self.memory(normed).chunk(2, dim=2)
        query, key, value = (part.unflatten(2, (2, -1)).transpose(1, 2) for part in parts)
        seen = nn.functional.scaled_dot_product_attention(query, key, value, real[:, None, None])
        states = states[:, :updated] + self.merge(seen.transpose(1, 2).flatten(2))
        return states + self.feed(states)


class _Attentive(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        # A word sees its four neighbours each way, which binds a sentence at any position.
        self.embed = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.nearby = nn.Conv1d(width, width, kernel_size=9, padding=4)
        self.lower, self.upper = _Block(width), _Block(width)

    def forward(self, words: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        _, length, width = words.shape
        # Positions count from the end, so that "the latest" looks the same at every length.
        from_end = real.sum(dim=1, keepdim=True) - torch.arange(length)
        phases = from_end[..., None] / 1000 ** (torch.arange(0, width, 2) / width)
        words = self.embed(_with_question(words)) * real[..., None]
        states = words + self.nearby(words.mT).mT + torch.cat([phases.sin(), phases.cos()], dim=2)
        return self.upper(self.lower(states, real, updated=length), real, updated=1)[:, 0]


class LSTM(Reader):
    """One LSTM layer that sees each word, and its product with the question's mean word.

    >>> from compolab import babi
    >>> stories = babi.generate([2], 20)
    >>> LSTM(epochs=1).fit(stories).predict(stories).shape
    (20,)
    """

    def encoder(self) -> nn.Module:
        """An LSTM of `width` units."""
        return _Recurrent(self.width)


class Transformer(Reader):
    """Two encoder layers on the LSTM's inputs, with convolutional and sinusoidal positions.

    The first word answers.
    """

    def encoder(self) -> nn.Module:
        """Two layers of `width` units and two heads."""
        return _Attentive(self.width)
