import nbformat
import numpy as np
import pytest

from benchmarks.speed import gpu


def test_likeness_finds_a_concept_under_another_number():
    masks = np.array([[1, 0], [1, 0], [0, 1], [0, 1]], bool)
    others = np.array([[0, 1], [0, 1], [1, 1], [0, 0]], bool)
    assert gpu.likeness(masks, others) == pytest.approx([2 / 3, 1 / 2])


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_chapter_that_fails_is_left_out(tiny, tmp_path, monkeypatch, capsys):
    chapters = {}
    for number, source in {"01": "import torch; torch.ones(9).cuda()", "02": "1 / 0"}.items():
        chapters[number] = tmp_path / f"{number}-chapter.ipynb"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
        nbformat.write(notebook, chapters[number])
    monkeypatch.setattr(gpu, "CHAPTERS", chapters)
    found = tiny("gpu", "--pictures 40 --jobs 2")["gpu"]
    assert list(found["full"]) == ["01"] and "ZeroDivisionError" in capsys.readouterr().out
    assert found["explain"]["GPU, float32"]["logits"] < 1e-3
