"""A model is whole or refused: never half-changed, damaged or stuck."""

import signal
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch

from compolab import InputError, babi, discocirc, storage
from compolab.discocirc import Channel, Curriculum, Markov, Neural, Quantum

FORMAT = "DisCoCirc model"
TRAIN = babi.generate([2, 3], 40, seed=1)
UNKNOWN = babi.Example.parse("Zed went to the moon.", "Is Zed in the moon?")


def small(semantics=Markov, **settings):
    return semantics(epochs=2, **settings).fit(TRAIN)


def facts(model):
    return model.overlaps(TRAIN).tolist(), model.history.to_csv(), len(model.checkpoints)


@pytest.fixture
def ctrl_c():
    """Python's Ctrl-C handler on a timer of processor time, which a busy machine cannot upset."""
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


def test_a_refused_fit_leaves_the_model_as_it_was():
    model = small()
    before = facts(model)
    for options in [{"valid": [UNKNOWN]}, {"curriculum": Curriculum([0])}, {"harder": []}]:
        with pytest.raises(InputError):
            model.fit(TRAIN[:20], **options)
        assert facts(model) == before


@pytest.mark.parametrize(
    ("semantics", "settings", "nouns"),
    [(Quantum, {}, 20), (Neural, {"dimension": 100}, 8), (Markov, {}, 15), (Channel, {}, 6)],
)
def test_ctrl_c_stops_a_fit_inside_an_epoch_and_changes_nothing(semantics, settings, nouns, ctrl_c):
    model = small(semantics, **settings)
    before, story = facts(model), babi.generate([300], 1, nouns=nouns)
    model.epochs = 200
    ctrl_c(0.5)
    with pytest.raises(KeyboardInterrupt):
        model.fit(story * 400, story)
    assert facts(model) == before


@pytest.mark.parametrize(
    ("semantics", "name", "value"),
    [(Quantum, "layers", 2), (Neural, "activation", None), (Neural, "hidden", (1, 2))],
)
def test_a_setting_changed_after_fitting_needs_a_new_fit(semantics, name, value, tmp_path):
    model = small(semantics)
    setattr(model, name, value)
    for use in (lambda: model.predict(TRAIN), lambda: model.save(tmp_path / "m"), model.weights):
        with pytest.raises(InputError, match=f"{name} was .* fit again"):
            use()
    assert facts(model.fit(TRAIN)) == facts(small(semantics, **{name: value}))


def test_training_settings_may_change_but_are_checked_and_not_saved(tmp_path):
    model = small()
    model.epochs = 0
    model.save(tmp_path / "m")
    assert discocirc.load(tmp_path / "m").epochs == 2
    with pytest.raises(InputError, match="epochs is 0"):
        model.fit(TRAIN)


def test_new_parameters_do_not_keep_the_old_history():
    model = small().initialise([UNKNOWN])
    assert model.history.empty and not model.checkpoints and model.epoch == 0


@pytest.mark.parametrize("name", ["Redefined", "Markov"])
def test_load_uses_the_latest_class_and_keeps_ours_apart(name, tmp_path):
    for _ in range(2):
        latest = type(name, (Markov,), {"__module__": __name__})
    for semantics in (latest, Markov):
        semantics().initialise(TRAIN).save(tmp_path / "m")
        assert type(discocirc.load(tmp_path / "m")) is semantics


@dataclass(kw_only=True, eq=False)
class Leaky(Markov):
    """Starts as the identity, which preserves the discard, and is free to leave it."""

    def initial(self, arity, rng):
        return np.eye(2**arity).ravel() if arity else rng.dirichlet([1, 1])

    def matrices(self, weights, arity):
        square = weights.reshape(len(weights), -1, 2**arity)
        return square if arity else square.softmax(dim=1)


def test_a_process_that_breaks_the_discard_rule_is_refused():
    assert Leaky().initialise(TRAIN).overlaps(TRAIN).min() > 0
    with pytest.raises(InputError, match="does not preserve the discard"):
        Leaky(epochs=1).fit(TRAIN)


def save_as_format_1(path, model, words):
    header = {"semantics": "Markov", "settings": {}, "words": words, "epoch": 0, "history": []}
    arrays = {"parameters": model.parameters}
    storage.save_arrays(path, arrays, kind=FORMAT, version=1, header=header, checksum=False)


def test_a_zeroed_last_kilobyte_and_an_old_file_with_nan_are_refused(tmp_path):
    model, path = small(), tmp_path / "model"
    model.save(path)
    path.write_bytes(path.read_bytes()[:-1024] + bytes(1024))
    with pytest.raises(InputError, match=r"model: is damaged"):
        discocirc.load(path)
    model.parameters[7] = np.nan
    save_as_format_1(path, model, model.words)
    with pytest.raises(InputError, match=r"model: .* NaN"):
        discocirc.load(path)


def test_an_old_files_spellings_still_answer(tmp_path):
    story = [babi.Example.parse("O’Neil went to the café.", "Is O'Neil in the café?")]
    model = Markov().initialise(story)
    old = [word.replace("'", "’").replace("é", "e\u0301") for word in model.words]
    save_as_format_1(tmp_path / "m", model, old)
    assert old != model.words
    assert np.array_equal(discocirc.load(tmp_path / "m").overlaps(story), model.overlaps(story))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_are_found_where_the_caller_turned_them_off(mode):
    neural = Neural().initialise(babi.generate([8], 50))
    expected = facts(small()), discocirc.relative_overlaps(neural, "Ap", "Ak").tolist()
    with mode():
        found = facts(small()), discocirc.relative_overlaps(neural, "Ap", "Ak").tolist()
    assert found == expected


def test_values_of_numpy_pandas_and_torch_count_as_plain_ones(tmp_path):
    levels = [e.depth for e in TRAIN]
    plain = Neural(seed=1, epochs=2, learning_rate=0.125, hidden=(1,), activation="relu")
    plain.fit(TRAIN, curriculum=Curriculum(levels, 2))
    table = pd.DataFrame({"story": [UNKNOWN, *TRAIN], "level": [0, *levels]}).query("level > 0")
    other = Neural(
        seed=torch.tensor(1),
        epochs=np.int32(2),
        learning_rate=np.float32(0.125),
        hidden=np.array([1]),
        activation=np.str_("relu"),
    )
    other.fit(table["story"], curriculum=Curriculum(table["level"], np.int64(2)))
    other.save(tmp_path / "m")
    assert facts(other) == facts(plain) and repr(discocirc.load(tmp_path / "m")) == repr(plain)
    rounded = torch.tensor(plain.parameters, dtype=torch.bfloat16, requires_grad=True)
    assert other.restore(np.array(plain.words), rounded).parameters.tolist() == rounded.tolist()


def test_a_neural_model_over_the_limit_takes_no_memory():
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        Neural(dimension=256, hidden=(8,) * 8).fit(TRAIN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_an_overflow_does_not_pass_for_a_no():
    model = Neural(activation=None).initialise(TRAIN)
    model.parameters *= 1e200
    with pytest.warns(UserWarning, match="80 stories overflowed"):
        model.predict(TRAIN)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: discocirc.assertion("Ann", "shed", "no"),
        lambda: discocirc.assertion("Ann", "shed", True, in_wire="Place"),
        lambda: discocirc.to_qasm(Quantum().initialise(TRAIN), TRAIN[0], "no"),
        lambda: Curriculum([0, 1], smooth="no"),
        lambda: Curriculum([0, np.nan]),
        lambda: Curriculum([0, 1], epochs=2.5),
        lambda: small().at(1.5),
        lambda: Markov().fit(TRAIN, curriculum=[0] * len(TRAIN)),
        lambda: Markov(learning_rate="0.1"),
        lambda: Markov(loss=TRAIN),
    ],
)
def test_unchecked_values_are_refused_briefly(mistake):
    with pytest.raises(InputError) as raised:
        mistake()
    assert len(str(raised.value)) < 300
