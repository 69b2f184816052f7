"""ACE made quick enough for ten seeds: it shows a hundred segments a picture to the network."""

import copy
import functools

import numpy as np
import torch
from torch.fx.experimental.optimization import fuse
from torchvision.models.feature_extraction import create_feature_extractor

import ssccd_utils as su
from benchmarks.shared.resume import part
from ssccd_utils._core.cache import fingerprint

STRIDE = 7  # pixels between the points of a sketch


class QuickNetwork(su.Network):
    """`features` runs a copy of the layers before the cut, with batch norm folded into them."""

    def __init__(self, model, layer):
        super().__init__(model, layer)
        front = create_feature_extractor(copy.deepcopy(self.model).eval(), {layer: "features"})
        self.front = fuse(front.eval(), inplace=True)
        self.front.to(self.device, memory_format=torch.channels_last)

    @torch.no_grad()
    def features(self, images, cache=None):
        mean, std = (torch.tensor(v)[:, None, None] for v in (self.mean, self.std))
        found, count = [], 4 if self.device.type == "cpu" else self.batch_size  # four fit its cache
        for batch in torch.from_numpy(np.ascontiguousarray(images)).split(count):
            inputs = ((batch / 255 - mean) / std).contiguous(memory_format=torch.channels_last)
            found.append(self.front(inputs.to(self.device))["features"].cpu())
        return torch.cat(found).permute(0, 2, 3, 1).contiguous().numpy()


class KeptACE(su.ACE):
    """ACE that keeps each picture's segments in `known`, which serves one network only."""

    def __init__(self, known, random_state=None):
        super().__init__(random_state=random_state)
        self.known = known

    def _embed(self, images, network):
        for image in images:
            if (key := fingerprint(image)) not in self.known:
                compute = functools.partial(self._embedded, image, network)
                found = part("segments", (network, key), compute, script=__name__)
                segments = np.unpackbits(found["segments"], axis=-1, count=image.shape[-1])
                self.known[key] = segments.view(bool), found["pooled"]
            yield self.known[key]

    def _embedded(self, image, network):
        ((segments, pooled),) = super()._embed(image[None], network)
        return {"segments": np.packbits(segments, axis=-1), "pooled": pooled}

    def sketch(self, network, images):
        """`locate`'s scores (N, h, w, K) at every seventh pixel, and which are ever above 0."""
        maps, present = [], []
        for segments, pooled in self._embed(images, network):
            scores = self._graded(pooled)
            inside = segments[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE, None]
            maps.append(np.where(inside, scores[:, None, None], min(scores.min(), 0)).max(axis=0))
            present.append(scores.max(axis=0) > 0)
        return np.array(maps), np.array(present)
