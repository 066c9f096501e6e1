"""What all semantics share: a vocabulary, fitting as in Duneau's "Pipeline", and saving."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch

from compolab import storage
from compolab.aspects import cscore
from compolab.aspects.values import as_array, choice, number
from compolab.babi import Example
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Question, assertion, question_diagram
from compolab.discocirc.kernels.adam import Adam, start_adam
from compolab.discocirc.training import Curriculum, progress_bar, select_epoch, split_off
from compolab.errors import InputError, whole
from compolab.spelling import plain

FORMAT, FORMAT_VERSION = "DisCoCirc model", 2
MAX_CHECKPOINT_BYTES = 4_000_000_000
_TRAINING_SETTINGS = ("seed", "epochs", "learning_rate", "batch_size", "loss")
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
        Model.semantics[cls._saved_name()] = cls

    @classmethod
    def _saved_name(cls) -> str:
        """The latest class of a name stands for it, except that none displaces one of ours."""
        holder = Model.semantics.get(cls.__name__, cls)
        clash = holder.__module__.startswith("compolab.") and holder.__module__ != cls.__module__
        return f"{cls.__name__} (user's)" if clash else cls.__name__

    def __post_init__(self) -> None:
        self.require_whole("seed", 0, 2**63)
        self.require_whole("epochs", 1, 10**6)
        self.require_whole("batch_size", 1, 10**9)
        self.learning_rate = number(self.learning_rate, "learning_rate", 0, 1e300, above=True)
        self.in_wire = choice(self.in_wire, "in_wire", ("place", "person"))
        self.words: list[str] = []
        self.parameters = np.zeros(0)
        self.checkpoints: list[np.ndarray] = []
        self.history = pd.DataFrame()
        self.epoch = 0
        self._fitted_as: dict[str, Any] = {}
        self._lexicon: plan.Lexicon

    def require_whole(self, setting: str, low: int, high: int) -> None:
        """Refuse a setting that is not a whole number in a range."""
        setattr(self, setting, whole(getattr(self, setting), setting, low, high))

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
        other, words = self._unfitted(), _respelled(words)
        sizes = other._sizes(words, 1)
        if parameters is None:
            rng = np.random.default_rng(other.seed)
            parameters = np.concatenate([other.initial(plan.ARITY.get(w, 0), rng) for w in words])
        flat = np.array(as_array(parameters), np.float64)
        if flat.shape != (sum(sizes),):
            raise InputError(
                f"{flat.size} parameters were given, but these words and settings take "
                f"{sum(sizes)}. Use the settings that the parameters were trained with."
            )
        if np.isnan(flat).any():
            raise InputError("the parameters hold NaN, so they are damaged. Fit the model again.")
        other.words, other.parameters, other._fitted_as = words, flat, other._settings()
        other._lexicon = plan.lexicon(dict(zip(words, sizes, strict=True)), other._sides)
        if not self.words:  # a history given to a blank model is that of these parameters
            other.history, other.epoch = self.history, self.epoch
        elif words == self.words and other._fitted_as == self._fitted_as:
            other.checkpoints = self.checkpoints
        vars(self).update(vars(other))
        return self

    def _unfitted(self) -> Self:
        """A copy with no words, whose settings are checked again in case they were assigned."""
        other = copy.copy(self)
        other.__post_init__()
        return other

    def _settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _size(self, arity: int) -> int:
        return len(self.initial(arity, np.random.default_rng(0)))

    def _sizes(self, words: Sequence[str], copies: int) -> list[int]:
        """How many parameters each word has; refuses too many before any is drawn."""
        by_arity = [self._size(arity) for arity in range(3)]
        sizes = [by_arity[plan.ARITY.get(word, 0)] for word in words]
        if 8 * sum(sizes) * copies > MAX_CHECKPOINT_BYTES:
            raise InputError(
                f"{copies} checkpoints of {sum(sizes)} parameters are over the limit "
                f"of {MAX_CHECKPOINT_BYTES} bytes. Use fewer epochs or a smaller model."
            )
        return sizes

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
        A fit that is refused or interrupted leaves the model as it was.
        """
        trained = self._unfitted()
        trained._train(_checked(train, "train"), valid, harder, curriculum, progress)
        vars(self).update(vars(trained))
        return self

    def _train(
        self,
        train: list[Example],
        valid: Sequence[Example] | None,
        harder: Sequence[Example] | None,
        curriculum: Curriculum | None,
        progress: bool,
    ) -> None:
        words = plan.vocabulary(train)
        self._sizes(words, self.epochs)
        self.restore(words)
        if curriculum is not None and len(getattr(curriculum, "levels", ())) != len(train):
            raise InputError("give a Curriculum with one level for each story of train.")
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
        if np.isnan(self.parameters).any():
            raise InputError("training overflowed. Lower learning_rate, or use shorter stories.")

    def at(self, epoch: int) -> Self:
        """The model as it was after `epoch`, counted from 1."""
        epoch = whole(epoch, "epoch")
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
        if lost := np.isnan(overlaps).any(axis=1).sum():
            warnings.warn(f"{lost} stories overflowed, and were answered no.", stacklevel=2)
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
            "semantics": self._saved_name(),
            "settings": self._fitted_as,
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
        for name, value in self._fitted_as.items():
            now = getattr(self, name)
            if name not in _TRAINING_SETTINGS and now is not value and np.any(now != value):
                raise InputError(
                    f"{name} was {value!r:.60} when the model was fitted, and is now "
                    f"{now!r:.60}. Set it back, or fit again."
                )

    def _plans(self, examples: Sequence[Example]) -> plan.Plans:
        self._require_fitted()
        return plan.plan(examples, self.words)

    def _stories(self, examples: Sequence[Example]) -> Any:
        return self._prepare(self._plans(examples))

    def _accuracy(self, stories: Any, order: np.ndarray | None = None) -> float:
        order = np.arange(len(stories.answers)) if order is None else order
        overlaps, _ = self._run(stories, order, _NO_TRAINING, 0)
        return float(np.mean((overlaps[:, 0] > overlaps[:, 1]) == stories.answers[order]))


def _respelled(words: Sequence[str]) -> list[str]:
    """The words as stories now spell them. Of two that look alike, the plain one is kept."""
    found = list(dict.fromkeys(map(str, words)))
    taken = set(found)
    for position, word in enumerate(found):
        if plain(word) not in taken:
            found[position] = plain(word)
            taken.add(plain(word))
    if not found:
        raise InputError("words is empty. Give the words of a fitted model.")
    return found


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
