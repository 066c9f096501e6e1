import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from torch import nn

from compolab import InputError, artifact
from compolab.cnlp import Neural, Program, Symbols, Tensors
from compolab.papers.tran import digits
from compolab.papers.tran.digits import digit_images, digit_predicate

ONE_HOT = torch.eye(10)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = []

    def forward(self, image):
        self.calls.append(len(image))
        return image


class Writer(nn.Module):
    def forward(self, noise, label):
        return label + 0.01 * noise[:, :10]


def exact_digit():
    return Neural([Tensors(10), Symbols(range(10))], {0: Writer(), 1: Reader()})


def shipped(name, digit):
    program = Program.read(artifact.data.shipped(f"programs/{name}.pl")).bind("digit", digit)
    for length in (1, 2, 3):
        program.add_facts(f"sum{length}", digits.sum_facts(length))
    return program


def number(images):
    return int("".join(str(int(image.argmax())) for image in images))


def test_comparison_in_every_direction():
    program = shipped("comparison", exact_digit())
    for a in range(10):
        results = program.query_batch("icomp(A, B, S)", A=ONE_HOT[[a] * 10], B=ONE_HOT)
        signs = [[answer["S"] for answer in answers] for answers in results]
        assert signs == [[">"]] * a + [[]] + [["<"]] * (9 - a)
    larger = program.query("icomp(T, B, >)", B=ONE_HOT[6])
    assert sorted(number([answer["T"]]) for answer in larger) == [7, 8, 9]
    assert len(program.query("icomp(A, B, <)")) == 45


def test_addition_in_every_direction():
    program, known = shipped("addition", exact_digit()), list(ONE_HOT[[4, 5, 6]])
    (answer,) = program.query("add3(A, B, 1000)", B=known)
    assert number(answer["A"]) == 544
    answers = program.query("add3(A, B, S)", B=known)
    assert sorted(a["S"] for a in answers if a["S"] == number(a["A"]) + 456) == [*range(456, 1456)]
    pairs = {(number(a["A"]), number(a["B"])) for a in program.query("add3(A, B, 1990)")}
    assert pairs == {(n, 1990 - n) for n in range(991, 1000)}
    (answer,) = program.query("add2([A, X], [Y, B], 100)", A=ONE_HOT[3], B=ONE_HOT[8])
    assert number([answer["X"], answer["Y"]]) == 26


def test_long_addition_runs_backwards_too():
    program = shipped("long_addition", exact_digit())
    (answer,) = program.query("add(Xs, Ys, [0, 0, 0, 1])", Xs=list(ONE_HOT[[7, 2, 1]]))
    assert number(answer["Ys"][::-1]) == 873


def test_a_batch_takes_one_pass_and_linear_work():
    digit, labels = exact_digit(), np.random.default_rng(0).integers(10, size=240)
    program, (query, names) = shipped("addition", digit), digits.addition_query(3)
    program.max_steps = 0  # leaves the allowance of a batch, which a poor vote would exceed
    places, sums = digits.draw_sums(labels, 3)
    images = ONE_HOT[labels] + torch.linspace(0, 0.1, 240)[:, None]
    columns = dict(zip(names, images[places.reshape(40, 6).T], strict=True))
    results = program.query_batch(query, **columns)
    assert [[a["Sum"] for a in answers] for answers in results] == [[total] for total in sums]
    assert digit.networks["1"].calls == [240]
    assert results[0][0]._solver.steps < 40 * 40


def test_generated_tensors_are_fresh_seeded_and_shown_in_the_proof():
    program = shipped("addition", exact_digit())
    first, again, other = (program.query("add1(A, B, 18)", seed=s)[0] for s in (0, 0, 1))
    assert torch.equal(first["A"], again["A"])
    assert not torch.equal(first["A"], other["A"]) and not torch.equal(first["A"], first["B"])
    assert torch.equal(first.proof.goal.args[0], first["A"])
    twice = program.query_batch("add1(A, B, S)", S=[0, 0])
    assert not torch.equal(twice[0][0]["A"], twice[1][0]["A"])


def test_a_generated_tensor_that_a_network_read_is_the_one_returned():
    class Sign(nn.Module):
        def forward(self, image):
            return torch.stack([-image[:, 0], image[:, 0]], dim=1)

    program = Program().bind("digit", exact_digit())
    program.bind("sign", Neural([Tensors(10), Symbols([-1, 1])], {1: Sign()}))
    for seed in range(8):
        (answer,) = program.query("sign(T, S), digit(T, 3)", seed=seed)
        assert answer["T"][0].sign() == answer["S"]


def test_stored_tensors_are_tried_before_any_is_invented():
    program = Program.parse("shows(T, N) :- digit(T, N).")
    program.bind("digit", exact_digit()).add_facts(
        "photo", [("ann", ONE_HOT[3]), ("bo", ONE_HOT[4])]
    )
    assert [answer["Who"] for answer in program.query("shows(T, 3), photo(Who, T)")] == ["ann"]
    assert program.query("photo(Who, T)", T=np.eye(10)[4])[0]["Who"] == "bo"


@pytest.mark.parametrize(
    ("query", "known", "message"),
    [
        ("add1(A, B, S)", {"A": torch.zeros(9)}, r"line \d+: in digit.*shape \(10,\).*\(9,\)"),
        ("digit(A, S)", {"A": torch.zeros(2, 10)}, "query_batch"),
        ("digit(A, S)", {"A": torch.zeros(10, dtype=torch.uint8)}, "uint8"),
        ("digit(A, S)", {"A": torch.full((10,), torch.nan)}, "NaN"),
        ("digit(three, S)", {}, "expected a torch.float32 tensor"),
        ("digit(3, A)", {"A": ONE_HOT[3]}, "got a tensor"),
        ("digit(T, A)", {"A": ONE_HOT[3]}, "got a tensor"),
        ("reads(T, S)", {}, "no network of reads"),
        ("reads(T, 3)", {}, "no network of reads"),
        ("narrow(A, S)", {"A": ONE_HOT[3]}, r"returned shape \(1, 10\), not \(1, 2\)"),
    ],
)
def test_what_no_network_can_answer_is_an_error(query, known, message):
    program = shipped("addition", exact_digit())
    program.bind("reads", Neural([Tensors(10), Symbols(range(10))], {1: Reader()}))
    program.bind("narrow", Neural([Tensors(10), Symbols("ab")], {1: Reader()}))
    with pytest.raises(InputError, match=message):
        program.query(query, **known)


def test_a_symbol_outside_the_classes_is_simply_false():
    program = Program().bind("digit", exact_digit())
    assert not program.query("digit(T, 12)") and not program.query("digit(T, 12)", T=ONE_HOT[2])


def test_bad_bindings_are_refused():
    with pytest.raises(InputError, match="Wrap a torch module"):
        Program().bind("digit", nn.Linear(1, 1))
    with pytest.raises(InputError, match="both facts and networks"):
        Program.parse("digit(a, 1).").bind("digit", exact_digit())
    with pytest.raises(InputError, match="not among"):
        Neural([Tensors(1), Symbols("ab")]).fit(torch.zeros(1, 1), ["c"])


def test_a_predicate_of_three_arguments_learns_every_direction():
    x = torch.randn(600, 2, generator=torch.Generator().manual_seed(0))
    way = ["up", "down"] * 300
    moved = Neural([Tensors(2), Symbols(["up", "down"]), Tensors(2)], {1: None, 2: None})
    moved.fit(x, way, x + torch.tensor([2.0, -2.0]).repeat(300)[:, None], epochs=5, gan_steps=500)
    program, origin = Program().bind("moved", moved), torch.zeros(2)
    assert program.query("moved(A, Way, B)", A=origin, B=origin - 2)[0]["Way"] == "down"
    ends = program.query_batch("moved(A, Way, B)", A=[origin] * 100, Way=way[:100])
    means = torch.stack([answers[0]["B"] for answers in ends]).reshape(50, 2, 2).mean(dim=(0, 2))
    assert means.tolist() == pytest.approx([2, -2], abs=0.7)


def test_a_query_leaves_training_mode_and_statistics_alone():
    digit = digit_predicate().train()
    before = digit.weights()
    Program().bind("digit", digit).query("digit(T, N)", T=torch.rand(1, 28, 28))
    assert all(module.training for module in digit.modules())
    assert all(np.array_equal(before[name], value) for name, value in digit.weights().items())


def test_saving_and_loading(tmp_path):
    path, kinds = tmp_path / "p.safetensors", [Tensors(3), Symbols("ab")]
    saved = Neural(kinds, seed=1)
    saved.save(path)
    assert torch.equal(Neural(kinds).load(path).generate(0, ["a"]), saved.generate(0, ["a"]))
    for other in (Neural([Tensors(3), Symbols("ba")]), Neural(kinds, {1: nn.Linear(3, 2)})):
        with pytest.raises(InputError, match=r"p\.safetensors"):
            other.load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut off"):
        saved.load(path)


def test_the_shipped_digit_predicate_reads_and_draws():
    digit = digit_predicate().load(artifact.data.shipped("models/digit.safetensors"))
    pixels, labels = (part[:500] for part in artifact.data.mnist("test"))
    assert np.mean(digit.classify(1, digit_images(pixels)) == labels) > 0.97
    drawn = digit.generate(0, labels)
    assert np.mean(digit.classify(1, drawn) == labels) > 0.95
    assert drawn[labels == 3].std(dim=0).mean() > 0.05  # no mode collapse

    answers = shipped("addition", digit).query("add1(A, B, 9), Note = '<b>$x^$'")
    page = answers._repr_html_()
    assert page.count("<img") == 20 and "<b>" not in page
    figure = answers[0].proof.draw()
    figure.canvas.draw()
    assert len(figure.axes[0].artists) == len(list(answers[0].proof.walk()))
    plt.close(figure)


BACKWARDS = """
nn(reader, [X], Y, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) :: digit(X, Y).
addition(A, B, Z) :- digit(A, X), digit(B, Y), Z is X + Y.
numeral([], N, N).
numeral([X|Xs], Before, N) :- digit(X, D), Now is 10 * Before + D, numeral(Xs, Now, N).
"""


@pytest.mark.parametrize("bound", [False, True])
def test_the_declared_classes_bind_an_unknown(bound):
    program = Program.parse(BACKWARDS, {} if bound else {"reader": exact_digit()})
    if bound:
        program.bind("digit", exact_digit())
    answers = program.query("addition(A, B, 9)")
    assert sorted(number([a["A"], a["B"]]) for a in answers) == list(range(9, 91, 9))
    (answer,) = program.query("addition(A, B, 9)", A=ONE_HOT[2])
    assert number([answer["B"]]) == 7


@pytest.mark.parametrize(
    "query", ["numeral([A, B, C], 0, 333)", "addition(A, B, 0), addition(C, _, 0)"]
)
def test_unknown_images_of_one_digit_are_separate_draws(query):
    (answer,) = Program.parse(BACKWARDS, {"reader": exact_digit()}).query(query)
    drawn = {tuple(answer[name].tolist()) for name in "ABC"}
    proved = {
        tuple(s.goal.args[0].tolist()) for _, s in answer.proof.walk() if s.how == "generator"
    }
    assert len(drawn) == 3 and drawn <= proved and len({number([answer[n]]) for n in "ABC"}) == 1
