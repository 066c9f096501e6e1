"""What all semantics share: a vocabulary, fitting as in Duneau's "Pipeline", and saving."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch

from compolab import storage
from compolab.aspects import cscore
from compolab.babi import Example
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Question, assertion, question_diagram
from compolab.discocirc.kernels.adam import Adam, start_adam
from compolab.discocirc.training import Curriculum, progress_bar, select_epoch, split_off
from compolab.errors import InputError

FORMAT, FORMAT_VERSION = "DisCoCirc model", 2
MAX_CHECKPOINT_BYTES = 4_000_000_000
_NO_TRAINING = start_adam(0, 0.0)


@dataclass(kw_only=True, eq=False)
class Model(ABC):
    """A functor from diagrams to numbers, with parameters for each word that it was fitted on.

    The fields are the settings. After `fit`, `words` and `parameters` are the model, `history`
    has a row and `checkpoints` the parameters for each epoch, and `epoch` is the selected one.
    `in_wire` says whether the word "in" acts on the "place" or on the "person".
    """

    seed: int = 0
    epochs: int
    learning_rate: float
    batch_size: int
    in_wire: str = "place"

    semantics: ClassVar[dict[str, type["Model"]]] = {}

    def __init_subclass__(cls) -> None:
        Model.semantics.setdefault(cls.__name__, cls)

    def __post_init__(self) -> None:
        self.require_whole("seed", 0, 2**63)
        self.require_whole("epochs", 1, 10**6)
        self.require_whole("batch_size", 1, 10**9)
        if not (isinstance(self.learning_rate, int | float) and 0 < self.learning_rate < np.inf):
            raise InputError(f"learning_rate is {self.learning_rate!r}. Give a positive number.")
        if self.in_wire not in ("place", "person"):
            raise InputError(f"in_wire is {self.in_wire!r}. Use 'place' or 'person'.")
        self.words: list[str] = []
        self.parameters = np.zeros(0)
        self.checkpoints: list[np.ndarray] = []
        self.history = pd.DataFrame()
        self.epoch = 0

    def require_whole(self, setting: str, low: int, high: int) -> None:
        """Refuse a setting that is not a whole number in a range."""
        value = getattr(self, setting)
        if not (isinstance(value, int | np.integer) and low <= value <= high):
            raise InputError(f"{setting} is {value!r}. Give a whole number from {low} to {high}.")
        setattr(self, setting, int(value))

    @abstractmethod
    def initial(self, arity: int, rng: np.random.Generator) -> np.ndarray:
        """Random parameters, flat, for a word on `arity` wires; a noun has arity 0."""

    @abstractmethod
    def definition(self, question: Question, weights: dict[str, torch.Tensor]) -> torch.Tensor:
        """The overlaps (yes, no), box by box in torch. The kernels are tested against this."""

    @abstractmethod
    def effect(self, fragment: Diagram, assertion: Diagram) -> np.ndarray:
        """The overlap with `assertion`, as a linear function of what enters `fragment`."""

    @abstractmethod
    def _prepare(self, plans: plan.Plans) -> Any:
        """What `_run` needs for these stories; refuses one that is too wide."""

    @abstractmethod
    def _run(
        self, stories: Any, order: np.ndarray, adam: Adam, batch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The overlaps and losses of the stories in `order`; trains unless `batch` is 0."""

    def initialise(self, examples: Sequence[Example]) -> Self:
        """Take the vocabulary of `examples`, and draw its parameters from the seed."""
        return self.restore(plan.vocabulary(_checked(examples, "examples")))

    def restore(self, words: Sequence[str], parameters: np.ndarray | None = None) -> Self:
        """Become the model with these `words` and `parameters` (by default, random ones)."""
        rng = np.random.default_rng(self.seed)
        drawn = {word: self.initial(plan.ARITY.get(word, 0), rng) for word in words}
        flat = np.concatenate(list(drawn.values()))
        if parameters is not None and parameters.shape != flat.shape:
            raise InputError(
                f"{parameters.size} parameters were given, but these words and settings take "
                f"{flat.size}. Use the settings that the parameters were trained with."
            )
        self.words = list(drawn)
        self.parameters = flat if parameters is None else np.array(parameters, np.float64)
        self._lexicon = plan.lexicon({w: len(values) for w, values in drawn.items()}, self._sides)
        return self

    def fit(
        self,
        train: Sequence[Example],
        valid: Sequence[Example] | None = None,
        *,
        harder: Sequence[Example] | None = None,
        curriculum: Curriculum | None = None,
        progress: bool = True,
    ) -> Self:
        """Train from the seed with Adam, and keep the epoch that is most accurate on `valid`.

        Without `valid`, a fifth of `train` stands in for it (see `split_off`). With `harder`,
        the epoch with the best cScore(valid, harder) is kept instead: the paper's Comp AB.
        """
        train = _checked(train, "train")
        self.initialise(train)
        if 8 * self.n_parameters * self.epochs > MAX_CHECKPOINT_BYTES:
            raise InputError(
                f"{self.epochs} checkpoints of {self.n_parameters} parameters are over the limit "
                f"of {MAX_CHECKPOINT_BYTES} bytes. Use fewer epochs or a smaller model."
            )
        if curriculum is not None and len(curriculum.levels) != len(train):
            raise InputError("the curriculum does not fit train. Give one level for each story.")
        rng = np.random.default_rng([self.seed, 1])
        taught = np.arange(len(train))
        if valid is None:
            taught, held_out = split_off(train, rng)
            valid = [train[i] for i in held_out]
        stories = self._stories(train)
        judges = [self._stories(_checked(valid, "valid"))]
        if harder is not None:
            judges.append(self._stories(_checked(harder, "harder")))

        adam, rows = start_adam(self.n_parameters, self.learning_rate), []
        self.checkpoints = []
        for epoch in progress_bar(self.epochs, type(self).__name__, progress):
            lesson = taught if curriculum is None else curriculum.lesson(taught, epoch)
            _, losses = self._run(stories, rng.permutation(lesson), adam, self.batch_size)
            self.checkpoints.append(self.parameters.copy())
            judged = [self._accuracy(judge) for judge in judges]
            rows.append(
                {
                    "epoch": epoch + 1,
                    "loss": losses.mean(),
                    "train": self._accuracy(stories, taught) if epoch % 3 == 0 else np.nan,
                    "valid": judged[0],
                    "score": judged[0] if harder is None else cscore(*judged),
                }
            )
        self.history = pd.DataFrame(rows)
        self.epoch = select_epoch(self.history)
        self.parameters = self.checkpoints[self.epoch - 1].copy()
        return self

    def at(self, epoch: int) -> Self:
        """The model as it was after `epoch`, counted from 1."""
        if not 1 <= epoch <= len(self.checkpoints):
            raise InputError(
                f"there is no checkpoint for epoch {epoch}. This model has {len(self.checkpoints)}"
                "; `fit` makes them, and a saved file holds only the selected one."
            )
        other = copy.copy(self)
        other.parameters, other.epoch = self.checkpoints[epoch - 1].copy(), epoch
        return other

    def overlaps(self, examples: Sequence[Example]) -> np.ndarray:
        """Each story's overlaps with its two assertions, as columns (yes, no)."""
        examples = _checked(examples, "examples", allow_empty=True)
        return self._run(self._stories(examples), np.arange(len(examples)), _NO_TRAINING, 0)[0]

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        """The answer to each example, as an array of bool. A tie is a no."""
        overlaps = self.overlaps(examples)
        return overlaps[:, 0] > overlaps[:, 1]

    def accuracy(self, examples: Sequence[Example]) -> float:
        """The share of examples that the model answers as they are labelled."""
        return self._accuracy(self._stories(_checked(examples, "examples")))

    def accuracy_by_epoch(self, examples: Sequence[Example]) -> np.ndarray:
        """The accuracy of each checkpoint."""
        stories = self._stories(_checked(examples, "examples"))
        return np.array([self.at(e + 1)._accuracy(stories) for e in range(len(self.checkpoints))])

    def gradient(self, examples: Sequence[Example]) -> tuple[float, np.ndarray]:
        """The mean loss and its gradient in `parameters`, as training computes them."""
        examples = _checked(examples, "examples")
        # At a rate of zero nothing moves, and Adam's first running mean is a tenth of the slope.
        adam = start_adam(self.n_parameters, 0.0)
        _, losses = self._run(
            self._stories(examples), np.arange(len(examples)), adam, len(examples)
        )
        return float(losses.mean()), 10 * adam.mean

    def diagram(self, example: Example) -> Question:
        """The diagrams of an example, once it is clear that the model knows all its words."""
        self._plans([example])
        return question_diagram(example, self.in_wire)

    def assertion(self, person: str, place: str, answer: bool) -> Diagram:
        """The diagram that this model gives to "`person` is (not) in the `place`"."""
        return assertion(person, place, answer, self.in_wire)

    def weights(self, parameters: torch.Tensor | None = None) -> dict[str, torch.Tensor]:
        """The parameters (by default, the model's own) of each word."""
        self._require_fitted()
        flat = torch.from_numpy(self.parameters) if parameters is None else parameters
        return dict(zip(self.words, flat.split(np.diff(self._lexicon.start).tolist()), strict=True))

    @property
    def n_parameters(self) -> int:
        """How many numbers are trained."""
        return len(self.parameters)

    def save(self, path: storage.PathLike) -> None:
        """Write the settings, words, selected parameters and history as safetensors."""
        self._require_fitted()
        header = {
            "semantics": type(self).__name__,
            "settings": {field.name: getattr(self, field.name) for field in fields(self)},
            "words": self.words,
            "epoch": self.epoch,
            "history": list(self.history),
        }
        arrays = {"parameters": self.parameters, "history": self.history.to_numpy(float)}
        storage.save_arrays(path, arrays, kind=FORMAT, version=FORMAT_VERSION, header=header)

    @property
    def _sides(self) -> dict[str, int]:
        return plan.SIDE | {"in": plan.ON_NOUN if self.in_wire == "place" else plan.ON_PERSON}

    def _require_fitted(self) -> None:
        if not self.words:
            raise InputError("the model has no words yet. Call fit(train) first.")

    def _plans(self, examples: Sequence[Example]) -> plan.Plans:
        self._require_fitted()
        return plan.plan(examples, self.words)

    def _stories(self, examples: Sequence[Example]) -> Any:
        return self._prepare(self._plans(examples))

    def _accuracy(self, stories: Any, order: np.ndarray | None = None) -> float:
        order = np.arange(len(stories.answers)) if order is None else order
        overlaps, _ = self._run(stories, order, _NO_TRAINING, 0)
        return float(np.mean((overlaps[:, 0] > overlaps[:, 1]) == stories.answers[order]))


def _checked(examples: Any, name: str, allow_empty: bool = False) -> list[Example]:
    found: list[Any] = list(examples) if hasattr(examples, "__iter__") else [None]
    if not all(isinstance(item, Example) for item in found) or not (found or allow_empty):
        raise InputError(
            f"{name} must be a list of one or more babi.Example. Get one from babi.read(path), "
            "or write [babi.Example.parse(story, question)]."
        )
    return found


def load(path: storage.PathLike) -> Model:
    """Open a model that `Model.save` wrote. The file holds only numbers and JSON.

    >>> from compolab import artifact
    >>> type(load(artifact.data.shipped("models/discocirc_markov.safetensors"))).__name__
    'Markov'
    """
    arrays, header = storage.load_arrays(path, kind=FORMAT, version=FORMAT_VERSION)
    try:
        if header["semantics"] not in Model.semantics:
            raise InputError(f"its semantics is {header['semantics']!r}. Import that class first.")
        model = Model.semantics[header["semantics"]](**header["settings"])
        rng = np.random.default_rng(0)
        # Counted before anything is drawn, so that a small file cannot ask for a huge model.
        sizes = [len(model.initial(arity, rng)) for arity in range(3)]
        if sum(sizes[plan.ARITY.get(w, 0)] for w in header["words"]) != arrays["parameters"].size:
            raise ValueError("the parameters do not fit the words")
        if any(box.word not in header["words"] for box in plan.PHRASES[plan.NO]):
            raise ValueError("the assertions have no parameters")
        model.restore(header["words"], arrays["parameters"])
        model.epoch = int(header["epoch"])
        if header["history"]:
            history = pd.DataFrame(arrays["history"], columns=header["history"])
            model.history = history.astype({"epoch": int})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged ({error}). Save the model again.") from error
    return model
