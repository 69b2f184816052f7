import numpy as np
import pytest

from benchmarks.subspaces import _classes, relevance_networks

SMALL = "--classes tench church --train 4 --test 2 --reference 4 --concepts 3 --imputations 1"


def test_a_network_agrees_with_itself_and_less_with_another(tiny):
    same = tiny("relevance_networks", f"{SMALL} --other resnet18 layer3")["relevance_networks"]
    assert same["relevance"]["mean"] == same["relevance"]["same first"] == [1, 1, 1]
    assert same["mean likeness"] == [1, 1, 1]
    other = tiny("relevance_networks", f"{SMALL} --other another layer3")["relevance_networks"]
    first, second = np.swapaxes(other["relevance"]["values"], 0, 1)
    assert np.array_equal(first, np.array(same["relevance"]["values"])[:, 0])
    assert not np.allclose(first, second) and other["mean likeness"][0] < 1


def test_partners_undo_a_shuffle():
    maps = np.random.default_rng(0).random((3, 7, 7, 4))
    assert relevance_networks.partners(maps, 2 * maps[..., [1, 2, 3, 0]]).tolist() == [3, 0, 1, 2]


@pytest.mark.filterwarnings("ignore:Asked for")
def test_an_experiment_that_once_ran_short_of_pictures_stays_incomplete(tiny):
    study = _classes.Experiment(_classes.parser("", test=2).parse_args(["--reference", "4"]))
    assert len(study.sample("tench", 6, "test")) == 6 and study.complete
    study.sample("tench", 7, "test")
    study.sample("tench", 2, "test")
    assert not study.complete
