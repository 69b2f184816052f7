"""The paper-sized pipeline must fit the 15 GB of Colab's T4."""

import numpy as np
import pytest
import torch

import ssccd_utils as su


def explain(images, device):
    """Return the relevances of two pictures in both spaces, and the first one's concept scores."""
    network = su.Network(
        "resnet50", "layer3", size=images.shape[-1], pretrained=False, device=device
    )
    concepts = su.SSCCD(5, device=device, random_state=0).fit(network.features(images))
    # Pictures are explained one at a time and steps in batches, so more of either add no memory.
    # The reference's features take the same batches as those above.
    settings = {"reference": images[:8], "n_steps": 8, "n_imputations": 8, "random_state": 0}
    relevance = [
        su.concept_relevance(network, concepts, images[:2], 0, method, space, **settings)
        for method in ("integrated_gradients", "preddiff")
        for space in ("input", "feature")
    ]
    head, u = su.concept_head(network, concepts, images[0], 0, split="nearest")
    scores = [su.attribute(head, u, method) for method in ("integrated_gradients", "shapley")]
    return np.concatenate([*relevance, *scores])


@pytest.mark.cuda
def test_the_papers_pipeline_fits_in_15_gb(empty_cache):
    images = su.data.scenes(128, size=224).images
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    results = explain(images, "cuda")
    peak = torch.cuda.max_memory_allocated() - before
    assert results.shape == (10, 5) and np.isfinite(results).all() and results.any()
    assert 1e8 < peak < 15e9  # the weights alone take 0.1 GB, so less means the GPU was not used
