import tarfile

import numpy as np
import pytest

from compolab import InputError, artifact
from compolab.cnlp import Program
from compolab.papers.tran import scene_models, scenes


def xml_object(name, number, box, whole=""):
    points = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x in box[::2] for y in box[1::2])
    parts = f"<parts><ispartof>{whole}</ispartof></parts>"
    return (
        f"<object><name>{name}</name><id>{number}</id>{parts}<polygon>{points}</polygon></object>"
    )


@pytest.fixture
def annotations(tmp_path):
    objects = [
        xml_object("Aeroplane", 0, (0, 0, 90, 90)),
        xml_object("Body", 1, (5, 5, 50, 50), whole=0),
        xml_object("Cap", 2, (12, 10, 18, 20), whole=7),
        xml_object("Cap", 3, (12, 10, 17, 20), whole=7),
        xml_object("Bottle", 7, (10, 10, 30, 80)),
    ]
    for folder in ("Annotations_trainval", "Annotations_test"):
        (tmp_path / "boxes" / folder).mkdir(parents=True)
        for image in "ab":
            text = f"<annotation>{''.join(objects)}</annotation>"
            (tmp_path / "boxes" / folder / f"{image}.xml").write_text(text)
    return tmp_path / "boxes"


def test_annotations_read_from_a_folder_or_an_archive(annotations, tmp_path):
    with tarfile.open(tmp_path / "boxes.tar.xz", "w:xz") as archive:
        archive.add(annotations, "semanticPascalPart")
    for path in (annotations, tmp_path / "boxes.tar.xz"):
        test = scenes.read_annotations(path)["test"]
        assert [scenes.TYPES[n] for n in test.types] == ["body", "cap", "bottle"] * 2
        assert test.whole.tolist() == [-1, 2, -1, -1, 5, -1]
        assert test.corners[1].tolist() == [12, 10, 18, 20]
        assert (len(test.pairs()[2]), test.pairs()[2].sum()) == (18, 2)


def test_damaged_annotations_are_named(annotations):
    damaged = annotations / "Annotations_test" / "b.xml"
    damaged.write_text("<annotation><object>")
    for path, message in [(annotations, "b.xml"), (damaged, "archive"), (damaged.parent, "b.xml")]:
        with pytest.raises(InputError, match=message):
            scenes.read_annotations(path)


@pytest.fixture
def features(tmp_path):
    classes = [*(f"other{n}" for n in range(49)), *scenes.TYPES[::-1]]
    (tmp_path / "classes.csv").write_text("\r\n".join(classes), encoding="utf-8-sig")
    types = [0, classes.index("cap"), classes.index("bottle")]
    table = np.hstack([np.ones((3, 1)), np.eye(60)[types], [[0, 0, 50, 50]] * 3])
    for split in ("training", "testing"):
        (tmp_path / split).mkdir()
        for name, rows in {"features": table, "types": types, "partOf": [-1, 2, -1]}.items():
            np.savetxt(tmp_path / split / f"{name}.csv", rows, delimiter=",")
    return tmp_path


def test_original_features_keep_the_indoor_rows_with_their_scores_first(features):
    test = scenes.read_features(features)["test"]
    assert test.features.shape == (2, 64) and test.whole.tolist() == [1, -1]
    assert test.scores.argmax(axis=1).tolist() == test.types.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("name", "text"),
    [("types", "0\n1\n"), ("partOf", "-1\n3\n-1\n"), ("features", "1;2\n"), ("types", "type\n0\n")],
)
def test_faulty_feature_files_are_named(features, name, text):
    (features / "testing" / f"{name}.csv").write_text(text)
    with pytest.raises(InputError, match=f"{name}.csv"):
        scenes.read_features(features)


def test_the_coarse_auc_worked_by_hand():
    true, score = np.array([True, False, True, False]), np.array([0.92, 0.62, 0.32, 0.02])
    # (recall, precision): (1, 1/2), (1, 2/3), (1/2, 1/2), (1/2, 1), (0, 1)
    assert scenes.coarse_auc(true, score) == pytest.approx((2 / 3 + 1 / 2) / 4 + 1 / 2)


def test_the_121_facts_agree_with_the_ontology():
    program = Program.read(artifact.data.shipped("programs/scenes.pl"))
    assert len(program.query("part(A, B, _)")) == 121
    assert {a["A"]: a["B"] for a in program.query("part(A, B, true)")} == scenes.PART_OF


def test_simulated_scores_meet_their_auc_and_both_models_learn_from_them():
    plain = {"train": scenes.simulated_boxes(150), "test": scenes.simulated_boxes(40, seed=1)}
    train, test = scenes.with_simulated_scores(plain, 0.9, seed=0).values()
    assert scenes.score_types(train, train.scores)["auc"] == pytest.approx(0.9, abs=0.005)
    read = scene_models.type_predicate(train, epochs=15).classify(1, test.features)
    assert np.mean(np.array(scenes.TYPES)[test.types] == read) > 0.7
    types, links = scene_models.logic_tensor_network(train, test, prior=True, epochs=20)
    assert scenes.score_types(test, types)["average precision"] > 0.6
    assert scenes.score_pairs(test.pairs()[2], links)["average precision"] > 0.6
