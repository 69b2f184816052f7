"""ACE: concepts as clusters of superpixels, each shown to the network on its own."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from .._core.progress import progress
from .._core.validation import Array, RandomState, check_int, draw_seed
from ..networks.network import Network
from .base import Concepts
from .grids import Size, resized
from .maps import ConceptMaps
from .scoring import margin
from .segment_maps import SegmentMaps

GRAY = 117  # ACE's padding, close to the mean intensity of ImageNet
MIN_AREA = 0.001  # of the picture
MAX_OVERLAP = 0.5  # intersection over union with a coarser segment


def superpixels(image: Array, n_segments: tuple[int, ...]) -> Array:
    """Cut a uint8 picture (3, h, w) by SLIC at each resolution, giving bool masks (M, h, w).

    Tiny segments, and those that repeat a segment of an earlier resolution, are dropped.
    """
    from skimage.segmentation import slic

    kept = np.zeros((0, *image.shape[1:]), dtype=bool)
    for count in n_segments:
        labels = slic(image, count, compactness=20, sigma=1, start_label=0, channel_axis=0)
        areas = np.bincount(labels.ravel())
        new = areas > MIN_AREA * labels.size
        for earlier in kept:
            shared = np.bincount(labels[earlier], minlength=len(areas))
            new &= shared <= MAX_OVERLAP * (areas + shared.sum() - shared)
        kept = np.concatenate([kept, labels == np.flatnonzero(new)[:, None, None]])
    return kept


def segment_patch(image: Array, segment: Array) -> Array:
    """Grey out all but a segment, crop to its box and stretch that to the picture's size."""
    rows, columns = np.flatnonzero(segment.any(axis=1)), np.flatnonzero(segment.any(axis=0))
    box = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    crop = np.where(segment[box], image[box], np.uint8(GRAY)).transpose(1, 2, 0)
    patch = Image.fromarray(crop).resize(segment.shape[::-1], Image.Resampling.BICUBIC)
    return np.asarray(patch).transpose(2, 0, 1)


def is_common(n_members: int, n_sources: int, n_images: int) -> bool:
    """ACE's rule: whether a cluster's members come from enough different pictures."""
    return (
        n_sources > n_members / 2
        or (n_sources > n_members / 4 and n_sources > n_images / 4)
        or (n_sources > n_members / 10 and n_sources > n_images / 2)
    )


@dataclass(repr=False, eq=False)
class ACE(Concepts):
    """Automatic concept-based explanations (Ghorbani et al., 2019, as cited by SSCCD's authors).

    Each picture is cut into superpixels. Each superpixel becomes a picture of its own, and its
    features, averaged over the grid, one vector. k-means clusters the vectors; a cluster keeps
    its most central members, and is a concept if they come from enough different pictures. That
    costs about a hundred forward passes a picture, to fit and to find masks alike.

    That is what `discover` and `locate` do. Features alone have no superpixels, so `fit`,
    `transform` and `masks` take each vector for a segment, and so does `locate` after `fit`.
    `transform` gives minus the distance to each centre. Rank the concepts with `importance.tcav`.
    In `ConceptMaps` a segment scores the distance by which it is inside the concept, or minus that
    by which it is outside; a pixel scores as its best segment, and a cell as its median pixel.

    Parameters
    ----------
    n_clusters : int
        The clusters of k-means. Fewer concepts may remain. The published 25 suit about 50
        pictures; with far fewer, none of the clusters of a part may be common enough to keep.
    n_segments : tuple of int
        The numbers of superpixels asked of SLIC, coarse to fine.
    min_members, max_members : int
        A cluster needs at least `min_members` segments, and keeps at most `max_members`.
    n_concepts : int, optional
        Keep at most this many concepts: those whose members come from the most pictures.

    Attributes
    ----------
    centers_ : (n_clusters, F) array
        The K concepts' centres, then those of the discarded clusters.
    examples_ : list of (m, F) arrays
        The vectors of each concept's members, nearest to the centre first.
    thresholds_ : (K,) array
        Minus the distance of each concept's farthest member.
    """

    segmented_ = True  # False after `fit`, which sees no pictures

    n_clusters: int = 25
    n_segments: tuple[int, ...] = (15, 50, 80)
    min_members: int = 10
    max_members: int = 40
    random_state: RandomState = None
    _: KW_ONLY
    n_concepts: int | None = None

    def masks(self, features: ArrayLike, size: Size = None) -> Array:
        """Say which vectors belong to each concept, (N, H, W, K) bool.

        A vector belongs to its nearest cluster, provided that cluster is a concept and has a
        member as far from the centre.
        """
        if isinstance(size, Network):
            raise TypeError(
                "masks takes features. For pictures, use "
                "ace.locate(network, pictures).masks(network.size)."
            )
        graded = self._apply(self._graded, self._check_features(features))
        return resized(graded, size, lambda scores: scores > 0)

    @property
    def cutoffs_(self) -> Array:
        """Zeros: a graded score is positive inside its concept."""
        return np.zeros(self.n_concepts_)

    def _fit(self, features: Array) -> None:
        self._cluster(features.reshape(len(features), -1, features.shape[-1]))
        self.segmented_ = False

    def _discover(self, network: Network, pictures: object) -> None:
        images = network.see(pictures)
        self._cluster(pooled for _, pooled in self._embed(images, network))
        self.segmented_ = True
        self._start_afresh(network.features(images))

    def _locate(self, network: Network, images: Array) -> ConceptMaps:
        if not self.segmented_:
            return super()._locate(network, images)
        features = self._check_features(network.features(images))
        scored = ((parts, self._graded(pooled)) for parts, pooled in self._embed(images, network))
        return SegmentMaps(self, images, features, network, scored)

    def _scores(self, vectors: Array) -> Array:
        return -cdist(vectors, self.centers_[: self.n_concepts_])

    def _graded(self, vectors: Array) -> Array:
        closeness, count = -cdist(vectors, self.centers_), self.n_concepts_
        within = closeness[:, :count] - self.thresholds_ * (1 + 1e-5)
        return np.minimum(within, margin(closeness)[:, :count]) if self.n_clusters > 1 else within

    def _cluster(self, embedded: Iterable[Array]) -> None:
        """Find the concepts, given the vectors (M, F) of each picture's segments."""
        check_int(self.n_clusters, "n_clusters")
        check_int(self.max_members, "max_members", check_int(self.min_members, "min_members", 2))
        if self.n_concepts is not None:
            check_int(self.n_concepts, "n_concepts")
        pictures = list(embedded)  # the slow step, so it follows the checks
        vectors = np.concatenate(pictures)
        sources = np.repeat(np.arange(len(pictures)), [len(pooled) for pooled in pictures])
        if len(vectors) < self.n_clusters:
            raise ValueError(
                f"The pictures gave {len(vectors)} segments, fewer than n_clusters="
                f"{self.n_clusters}. Use more pictures or fewer clusters."
            )
        kmeans = KMeans(self.n_clusters, n_init=3, random_state=draw_seed(self.random_state))
        centers = kmeans.fit(vectors).cluster_centers_.astype(np.float64)
        distances = cdist(vectors, centers)
        members, reach = {}, {}
        for cluster in range(self.n_clusters):
            rows = np.flatnonzero(kmeans.labels_ == cluster)
            rows = rows[np.argsort(distances[rows, cluster])][: self.max_members]
            n_sources = len(set(sources[rows]))
            common = is_common(len(rows), n_sources, len(pictures))
            if common and len(rows) >= self.min_members and centers[cluster].any():
                members[cluster], reach[cluster] = rows, n_sources
        kept = sorted(sorted(reach, key=lambda cluster: -reach[cluster])[: self.n_concepts])
        if not kept:
            raise ValueError(
                f"None of the {self.n_clusters} clusters has {self.min_members} segments from "
                "enough different pictures. Use more pictures, or change n_clusters."
            )
        self.centers_ = np.vstack([centers[kept], np.delete(centers, kept, axis=0)])
        self.examples_ = [vectors[members[cluster]] for cluster in kept]
        self.thresholds_ = -np.array([distances[members[c][-1], c] for c in kept])
        self.bases_ = [center[:, None] / np.linalg.norm(center) for center in centers[kept]]

    def _embed(self, images: Array, network: Network) -> Iterator[tuple[Array, Array]]:
        """Yield each picture's segments (M, h, w) and their pooled features (M, F)."""
        counts = tuple(check_int(n, "n_segments", maximum=500) for n in np.ravel(self.n_segments))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for image in progress(images, "ACE segments"):
                segments = superpixels(image, counts)
                patches = np.stack(list(pool.map(segment_patch, [image] * len(segments), segments)))
                features = network.features(network.painted(patches), cache=False)
                yield segments, features.mean(axis=(1, 2))
