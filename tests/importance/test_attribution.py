import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import ssccd_utils as su
from ssccd_utils._core.validation import draw_seed
from ssccd_utils.importance import METHODS, aggregate, all_masks, masked_outputs


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def curved(z):
    return torch.tanh(z[:, 0] * z[:, 1]) + torch.sin(z[:, 2]) * z[:, 0] - 0.3 * z[:, 3] ** 3 + 1


U = np.random.default_rng(0).normal(size=(3, 4))


class Counting:
    def __init__(self, head):
        self.head, self.batches = head, []

    def __call__(self, z):
        self.batches.append(z.detach())
        return self.head(z)


def test_relu_counterexample(golden):
    def head(z):
        return z[:, 0] - 3 * torch.relu(z[:, 0] + z[:, 1] - 1)

    case, u = golden["relu_head_attribution_order_not_optimal"], np.ones((1, 3))
    masks = [[int(bit) for bit in key] for key in case["values_by_mask"]]
    assert_array_equal(masked_outputs(head, u, masks)[0], list(case["values_by_mask"].values()))
    for name, expected in case["methods"].items():
        method = name.removesuffix("_bernoulli_half")
        scores = su.attribute(head, u, method)[0]
        assert_allclose(scores, expected["attribution"], atol=0.06 if method == "rise" else 1e-12)
        assert np.argsort(-scores, kind="stable").tolist() == expected["order"]


def test_softmax_counterexample(golden):
    case = golden["softmax_attribution_order_not_optimal"]
    matrix = tensor(case["logit_matrix_classes_by_concepts"])
    options = {"integrated_gradients": {"n_samples": 3000}, "rise": {"n_samples": 100_000}}
    for name, expected in case["methods"].items():
        method = name.removesuffix("_bernoulli_half")
        scores = su.attribute(
            lambda z: (z @ matrix.T).softmax(1)[:, 0],
            [case["u"]],
            method,
            **options.get(method, {}),
        )
        tolerance = {"rise": 2e-3, "integrated_gradients": 1e-8}.get(method, 1e-12)
        assert_allclose(scores[0], expected["attribution"], atol=tolerance, rtol=0)


def test_agrees_with_captum_on_a_curved_head():
    attr = pytest.importorskip("captum.attr")
    u, baseline = tensor(U).requires_grad_(), tensor([[0.2, -0.1, 0.0, 0.5]])

    def check(method, theirs, atol=1e-12, **options):
        ours = su.attribute(curved, u, method, **options)
        assert_allclose(ours, theirs.detach().numpy(), atol=atol)

    check("saliency", attr.Saliency(curved).attribute(u, abs=False))
    check("gradient_input", attr.InputXGradient(curved).attribute(u))
    exact = attr.IntegratedGradients(curved).attribute(u, baseline, n_steps=60)
    check("integrated_gradients", exact, 1e-6, baseline=baseline, n_samples=3000)
    check("integrated_gradients", exact, 3e-3, baseline=baseline)
    check("occlusion", attr.FeatureAblation(curved).attribute(u, baseline), 1e-6, baseline=baseline)
    check("shapley", attr.ShapleyValues(curved).attribute(u, baseline), 1e-6, baseline=baseline)
    torch.manual_seed(0)
    tunnel = attr.NoiseTunnel(attr.Saliency(curved))
    for method, tolerance in (("smoothgrad", 0.02), ("vargrad", 0.007)):
        theirs = tunnel.attribute(u, method, nt_samples=3000, stdevs=0.1, abs=False)
        check(method, theirs, tolerance, n_samples=20_000)


def test_sigma_is_a_standard_deviation():
    scores = su.attribute(lambda z: (z**2).sum(1) / 2, [[1.0, -2.0]], "vargrad", n_samples=20_000)
    assert_allclose(scores, 0.01, rtol=0.05)


def test_sobol_matches_ishigami_total_indices():
    def ishigami(z):
        x = np.pi * (2 * z - 1)
        return x[:, 0].sin() * (1 + 0.1 * x[:, 2] ** 4) + 7 * x[:, 1].sin() ** 2

    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    exact = np.array([first + joint, second, joint]) / (first + second + joint)
    assert_allclose(
        su.attribute(ishigami, [[1, 1, 1]], "sobol", n_samples=4096)[0], exact, atol=0.01
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_hsic_is_the_trace_formula(kernel):
    n = 60
    masks = np.random.default_rng(draw_seed(0)).random((n, 4)) < 0.5
    y = curved(tensor(U[0] * masks)).numpy()
    gaps = np.abs(y[:, None] - y)
    width = np.median(gaps[gaps > 0])
    outputs = np.exp(-(gaps**2) / (2 * width**2)) if kernel == "rbf" else np.outer(y, y)
    center = np.eye(n) - 1 / n
    traces = [np.trace((m[:, None] == m) @ center @ outputs @ center) for m in masks.T]
    scores = su.attribute(curved, U[:1], "hsic", n_samples=n, kernel=kernel)
    assert_allclose(scores[0], np.array(traces) / (n - 1) ** 2, atol=1e-12)


def test_shapley_is_the_mean_over_orders():
    expected = np.zeros((24, 4))
    for row, order in zip(expected, itertools.permutations(range(4)), strict=True):
        chain = np.tri(5, 4, -1)[:, np.argsort(order)]
        row[list(order)] = np.diff(curved(tensor(U[0] * chain)).numpy())
    assert_allclose(su.attribute(curved, U[:1], "shapley")[0], expected.mean(0), atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_batches_and_other_rows_change_nothing(method, monkeypatch):
    whole = su.attribute(curved, U, method)
    assert whole.shape == U.shape and whole.dtype == np.float64
    assert_allclose(su.attribute(curved, U[1:2], method), whole[1:2], atol=1e-12)
    monkeypatch.setattr(su.importance.attribution, "_CHUNK_ENTRIES", 1)
    head = Counting(curved)
    assert_allclose(su.attribute(head, U, method, batch_size=7), whole, atol=1e-12)
    assert max(map(len, head.batches)) <= 7


@pytest.mark.parametrize("method", ["smoothgrad", "vargrad", "sobol", "hsic", "rise"])
def test_the_seed_decides_the_draw(method):
    first, again, other = (su.attribute(curved, U, method, random_state=s) for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("method", "rows"),
    [("integrated_gradients", 30 + 2), ("smoothgrad", 30), ("vargrad", 30), ("sobol", 32 * 5)]
    + [("occlusion", 5), ("rise", 16), ("hsic", 16), ("shapley", 16)],
)
def test_cost_in_rows(method, rows):
    head = Counting(curved)
    su.attribute(head, U[:1], method)
    assert sum(map(len, head.batches)) == rows


def test_absent_concepts_cost_nothing():
    head = Counting(curved)
    scores = su.attribute(head, [[1.0, 0.0, 2.0, 0.0]], "shapley")
    assert sum(map(len, head.batches)) == 4
    assert_array_equal(scores[0, [1, 3]], 0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_head_is_called_in_the_dtype_of_u_under_any_grad_mode(dtype, mode):
    head = Counting(curved)
    with mode():
        for method in METHODS:
            su.attribute(head, tensor(U).to(dtype), method)
    assert {batch.dtype for batch in head.batches} == {dtype}


def test_a_module_and_the_input_come_back_untouched():
    model = torch.nn.Sequential(torch.nn.ReLU(inplace=True), torch.nn.Linear(4, 1)).double()
    u = U.copy()
    for method in METHODS:
        su.attribute(model, u[:2], method)
    assert_array_equal(u, U)
    assert model[1].weight.grad is None


def test_undefined_scores_are_nan_with_a_warning():
    with pytest.warns(RuntimeWarning, match="does not vary"):
        scores = su.attribute(lambda z: z.sum(1) + 0.1, [[0, 0], [1, 2]], "sobol")
    assert np.isnan(scores[0]).all() and np.isfinite(scores[1]).all()
    with pytest.warns(RuntimeWarning, match="no mask kept"):
        assert np.isnan(su.attribute(curved, U, "rise", n_samples=2, q=1e-9)).all()


def test_limits_are_refused_before_the_head_is_called():
    head = Counting(curved)
    with pytest.raises(ValueError, match="limited to k = 20.*got k = 64"):
        su.attribute(head, np.ones((1, 64)), "shapley")
    with pytest.raises(ValueError, match="exceed the limit of 67,108,864"):
        su.attribute(head, U, "rise", n_samples=10**10)
    assert not head.batches


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"method": "lime"}, ValueError, "'saliency'"),
        ({"u": U[0]}, ValueError, "2 axes"),
        ({"u": U[:0]}, ValueError, "empty"),
        ({"u": U * np.nan}, ValueError, "NaN"),
        ({"baseline": [0, 0]}, ValueError, "baseline"),
        ({"n_samples": 1}, ValueError, "at least 2"),
        ({"steps": 5}, TypeError, "its options are n_samples"),
        ({"method": "rise", "q": 2}, ValueError, "q must"),
        ({"head": lambda z: z}, ValueError, "Pick one class"),
        ({"head": lambda z: z.detach().sum(1)}, ValueError, "No gradient"),
        ({"head": lambda z: z.log().sum(1), "method": "occlusion"}, ValueError, "infinite"),
    ],
)
def test_bad_input(arguments, error, words):
    with pytest.raises(error, match=words):
        su.attribute(**{"head": curved, "u": U, **arguments})


def test_masks_for_each_row_and_a_baseline():
    masks = np.random.default_rng(1).random((3, 5, 4))
    points = 0.5 + masks * (U[:, None] - 0.5)
    expected = curved(tensor(points.reshape(-1, 4))).reshape(3, 5)
    assert_allclose(masked_outputs(curved, U, masks, baseline=0.5), expected, atol=1e-12)
    with pytest.raises(ValueError, match="masks must have shape"):
        masked_outputs(curved, U, masks[:2])


def test_all_masks_counts_in_binary():
    assert_array_equal(all_masks(10) @ 2 ** np.arange(10), np.arange(1024))


def test_aggregate():
    scores = [[3, 1, 0], [-3, 1, 1]]
    assert_allclose(aggregate(scores), [0, 1, 0.5])
    assert_allclose(aggregate(scores, "magnitude"), [3, 1, 0.5])
    assert_allclose(aggregate(scores, "top"), [0.5, 0.25, 0.25])
    with pytest.raises(ValueError, match=r"NaN.*first at index \(2, 0\)"):
        aggregate([*scores, [np.nan] * 3])


@pytest.mark.cuda
@pytest.mark.parametrize("method", METHODS)
def test_gpu_matches_cpu(method):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    expected = su.attribute(model.double(), U, method)
    assert_allclose(su.attribute(model, tensor(U).cuda(), method), expected, atol=1e-9)
    assert_allclose(su.attribute(model.cuda(), U, method), expected, atol=1e-9)


def steep(z):
    """Nearly all of concept 0's effect arrives in the first hundredth of the path."""
    return torch.tanh(100 * z[:, 0]) + z[:, 1]


def test_integrated_gradients_refines_only_the_rows_that_need_it():
    u = np.array([[1.0, 1.0], [0.01, 1.0]])
    assert_allclose(su.attribute(steep, u), [[1, 1], [np.tanh(1), 1]], atol=0.04)
    head = Counting(steep)
    su.attribute(head, u[1:])
    assert sum(map(len, head.batches)) == 30 + 2


def test_halved_steps_give_the_trapezoid_rule_without_repeating_a_point():
    head = Counting(steep)
    refined = su.attribute(head, [[1.0, 1.0]])
    points = sum(map(len, head.batches)) - 2
    assert points > 30
    assert_allclose(refined, su.attribute(steep, [[1.0, 1.0]], n_samples=points), atol=1e-12)


def test_integrated_gradients_refuses_when_it_is_incomplete():
    with pytest.raises(ValueError, match="30 points.*add up to 2.7.*changes by 2.*Leave"):
        su.attribute(steep, [[1.0, 1.0]], n_samples=30)
    with pytest.raises(ValueError, match="929 points for 1 of 2 rows.*jumps"):
        su.attribute(lambda z: z[:, 0] + (z[:, 1] > 0.5), [[1.0, 1.0], [1.0, 0.2]])


@pytest.mark.parametrize("options", [{"tolerance": None}, {"tolerance": 0.5, "n_samples": 30}])
def test_the_unconverged_trapezoid_rule_can_be_asked_for(options):
    path = torch.linspace(0, 1, 30, dtype=torch.float64)[:, None].repeat(1, 2).requires_grad_()
    expected = torch.trapezoid(torch.autograd.grad(steep(path).sum(), path)[0], dx=1 / 29, dim=0)
    assert_allclose(su.attribute(steep, [[1.0, 1.0]], **options)[0], expected)


@pytest.mark.filterwarnings("error")
def test_contributions_that_cancel_or_drown_in_the_bias_are_complete():
    su.attribute(lambda z: z[:, 0] ** 3 - z[:, 1], [[1.0, 1.0]], n_samples=30)
    su.attribute(lambda z: 1e4 + 1e-4 * z.float().sum(dim=1), [[1.0, 1.0]], n_samples=30)


def test_weights_made_in_inference_mode_are_named():
    with torch.inference_mode():
        model = torch.nn.Linear(4, 1).double()
        with pytest.raises(RuntimeError, match="Inference tensors"):
            su.attribute(model, U)
        assert_allclose(su.attribute(model, U, "occlusion"), U * model.weight.detach().numpy())
