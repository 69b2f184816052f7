"""The reader of SST-2, on sentences made up here."""

import csv
import io

import numpy as np
import pytest

from ssccd_utils.data import reviews

ROWS = [('"great" , they said ; no', 0), ("a café scene worth $ 5", 1), ('an " open quote', 1)]
PLAIN = "sentence\tlabel\n" + "".join(f"{text} \t{label}\n" for text, label in ROWS)


def saved(rows=ROWS, header=("sentence", "label"), **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([header, *rows])
    return text.getvalue()


def folder(tmp_path, train, suffix="csv"):
    (tmp_path / f"train.{suffix}").write_bytes(train.encode() if isinstance(train, str) else train)
    (tmp_path / "dev.tsv").write_bytes(PLAIN.encode())
    return tmp_path


def pairs(data, split="train"):
    drawn = data.sample(data.sizes[split], split)
    return sorted(zip(drawn.texts, drawn.labels.tolist(), strict=True))


FORMS = {
    "published": ("tsv", PLAIN),
    "windows": ("tsv", PLAIN.replace("\n", "\r\n").encode("utf-8-sig")),
    "blank rows": ("tsv", PLAIN.replace("\n", "\n\t\n\n")),
    "commas": ("csv", saved()),
    "all quoted": ("csv", saved(quoting=csv.QUOTE_ALL)),
    "other columns": ("csv", saved([(7, y, x) for x, y in ROWS], ("", "label", "sentence"))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_accepted_form_gives_the_same_rows(tmp_path, form):
    suffix, content = FORMS[form]
    data = reviews(folder(tmp_path, content, suffix))
    assert data.real and pairs(data) == pairs(data, "test") == sorted(ROWS)


def test_sentences_that_look_like_numbers_or_gaps_stay_text(tmp_path):
    rows = [("007", 0), ("NA", 1), ("null", 0)]
    assert pairs(reviews(folder(tmp_path, saved(rows)))) == rows


@pytest.mark.parametrize(
    ("suffix", "content", "words"),
    [
        ("tsv", PLAIN + "fine\t4\n", "row 4 of its data, label is '4'"),
        ("tsv", PLAIN + "cut short", "row 4 of its data, label is ''"),
        ("tsv", PLAIN + "\t1\n", "row 4 of its data, sentence is ''"),
        ("tsv", saved(delimiter="\t"), "in quotes"),
        ("tsv", PLAIN.encode("cp1252"), "can't decode.*UTF-8"),
        ("tsv", PLAIN.encode("utf-16"), "UTF-8"),
        ("tsv", "good\t1\n", "no column 'sentence'"),
        ("tsv", "sentence\tlabel\n", "no rows"),
        ("csv", saved(delimiter=";"), "CSV with commas"),
        ("csv", "sentence,label\ngood,1,0\n", "more cells"),
        ("csv", "sentence,label\nbad,0\ngood,1,0\n", "line 3, saw 3"),
        ("csv", 'sentence,label\n"good,1\nbad,0\n"fine",1\n', "not one line"),
        ("csv", "sentence,label,label\ngood,1,0\n", "two columns"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, suffix, content, words):
    with pytest.raises(ValueError, match=f"train.{suffix}.*{words}"):
        reviews(folder(tmp_path, content, suffix))


def test_phrases_are_left_out_as_a_search_of_all_pairs_would(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["a", "an", "man", "no"], rng.integers(1, 7))) for _ in range(200)]
    root = folder(tmp_path, saved([(text, 1) for text in texts]))
    whole = {a for a in texts if not any(a != b and f" {a} " in f" {b} " for b in texts)}
    assert pairs(reviews(root)) == sorted((text, 1) for text in whole)
    assert f"left out: {200 - len(whole)}." in reviews(root).note
    assert reviews(root, phrases=True).sizes["train"] == 200


def test_the_stand_in_says_what_it_is_and_a_named_folder_never_falls_back(tmp_path):
    data = reviews()
    assert not data.real and "model-written" in data.note
    assert not set(pairs(data)) & set(pairs(data, "test"))
    assert data.sample(5).texts == data.sample(9).texts[:5] != data.sample(5, random_state=1).texts
    with pytest.warns(UserWarning, match="using them all"):
        assert data.sample(1000, "test").labels.mean() == 0.5
    with pytest.raises(FileNotFoundError, match="train.tsv and dev.tsv"):
        reviews(tmp_path)


def test_an_incomplete_folder_says_what_it_lacks(tmp_path):
    (folder(tmp_path, saved()) / "train.csv").unlink()
    with pytest.raises(FileNotFoundError, match="incomplete.*train.tsv or train.csv"):
        reviews(tmp_path)
