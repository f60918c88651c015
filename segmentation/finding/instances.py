"""The network's outputs for one view, taken apart into separate coins.

The classes say where coins are and where they end; the votes say which pixels belong together.
Each covers the other's weak spot: a gap in a border no longer merges two coins, and a line across
one no longer splits it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Window
from segmentation.model_info import VOTE_STRIDE, VOTE_UNIT_PX, ModelInfo

FAINT_ODDS = -2.0  # what may be a coin is taken whole, and judged by its score afterwards
CLEAR_ODDS = 2.5  # a coin this clear ends where the odds are even
PEAK_GAP = 0.24  # votes closer than this share of a coin's length are for the same coin
MIN_SUPPORT = 0.03  # the share of a whole disc's cells that must vote for a coin
SEED_MARGINS = (0.4, 1.8)  # coin's lead over border, at first and where the votes disagree
MAX_BAND_PX = 12
SQUARE, CROSS = (cv2.getStructuringElement(k, (3, 3)) for k in (cv2.MORPH_RECT, cv2.MORPH_CROSS))


@dataclass(frozen=True)
class Instances:
    labels: Array  # (H, W) uint8, or uint16 for more coins
    odds: Array  # (H, W) the log-odds of a coin
    is_plain: Array  # (H, W) bool: where there is no sign of any border
    sizes: Array  # by label: the voted length in pixels
    scatter: Array  # by label: how far votes miss their coin's middle, as a share of its length
    certainty: Array  # by label: the mean log-odds of coin or border against background


def find_instances(logits: Array, votes: Array, info: ModelInfo) -> Instances:
    background, coin, border = (
        logits if info.logit_gain == 1 else logits * info.logit_gain
    ).transpose(2, 0, 1)
    # Dividing by the class weights undoes the training's lean to border, which fattens coins.
    lead = coin - border
    odds = cv2.exp(cv2.min(lead, 70))
    odds *= info.beta / info.alpha
    odds += info.beta
    cv2.log(odds, odds)  # like its exp, five times as fast as NumPy's
    odds += border
    odds -= background
    silhouette = odds > FAINT_ODDS

    voters = np.flatnonzero(_at_cells(silhouette))
    rows, columns = np.divmod(voters, votes.shape[1])
    across, down, log_sizes = votes.reshape(-1, 3).take(voters, axis=0).T
    sizes = VOTE_UNIT_PX * np.exp(log_sizes.clip(-4, 3))
    x, y = columns * VOTE_STRIDE + 2 + across * sizes, rows * VOTE_STRIDE + 2 + down * sizes
    groups = _group_votes(x, y, sizes, votes.shape[:2])
    count = int(groups.max(initial=0)) + 1
    cells, labels = (np.zeros(s[:2], np.min_scalar_type(count)) for s in (votes.shape, odds.shape))
    cells.put(voters, groups)
    if count > 1:
        part, its_cells = _around(silhouette)
        labels[part] = _label_pixels(cells[its_cells], silhouette[part], lead[part])

    owners = _at_cells(labels).take(voters).astype(np.intp)
    cell_odds = _at_cells(odds).take(voters)
    weights = 1 / (1 + np.exp(-cell_odds))  # faint cells around a clear coin hardly count
    total = np.maximum(np.bincount(owners, weights, count), 1e-6)

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(owners, values * weights, count) / total)

    certainty = mean(np.minimum(cell_odds, 8))
    fringe = np.flatnonzero((odds <= 0) & (labels > 0))
    labels.ravel()[fringe[certainty[labels.ravel()[fringe]] > CLEAR_ODDS]] = 0
    misses = np.sqrt((x - mean(x).take(owners)) ** 2 + (y - mean(y).take(owners)) ** 2) / sizes
    return Instances(labels, odds, lead > SEED_MARGINS[1], mean(sizes), mean(misses), certainty)


def _at_cells(pixels: Array) -> Array:
    height, width = (side // VOTE_STRIDE for side in pixels.shape)
    return pixels[2::VOTE_STRIDE, 2::VOTE_STRIDE][:height, :width]


def _around(silhouette: Array) -> tuple[Window, Window]:
    """The box of whole cells that holds the silhouette, in pixels and in cells."""
    left, top, width, height = cv2.boundingRect(silhouette.view(np.uint8))
    rows, columns = (
        slice(start // VOTE_STRIDE, -(-(start + length) // VOTE_STRIDE))
        for start, length in ((top, height), (left, width))
    )
    down, across = (slice(s.start * VOTE_STRIDE, s.stop * VOTE_STRIDE) for s in (rows, columns))
    return (down, across), (rows, columns)


def _group_votes(x: Array, y: Array, sizes: Array, shape: tuple[int, int]) -> Array:
    """The number, from 1, of the heap of votes that each vote is nearest to."""
    down, across = (
        (at / VOTE_STRIDE).clip(0, side - 1).astype(np.intp)
        for at, side in zip((y, x), shape, strict=True)
    )
    bins = down * shape[1] + across

    def heap(weights: Array | None) -> Array:
        counts = np.bincount(bins, weights, shape[0] * shape[1]).astype(np.float32).reshape(shape)
        kernel = np.array([0.7, 1, 0.7], np.float32)
        return cv2.sepFilter2D(counts, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)

    support = heap(None)
    rows, columns = np.nonzero((support >= cv2.dilate(support, SQUARE)) & (support > 0.9))
    strength = support[rows, columns]
    lengths = heap(sizes)[rows, columns] / strength / VOTE_STRIDE
    # A large coin's votes spread over more bins, so the bar stops rising with size.
    enough = strength >= MIN_SUPPORT * np.pi / 4 * np.minimum(lengths, 20) ** 2
    free, taken = np.ones(shape, np.uint8), np.zeros(shape, np.uint8)
    for index in np.argsort(-strength * enough)[: np.count_nonzero(enough)].tolist():
        row, column = int(rows[index]), int(columns[index])
        if not taken[row, column]:
            free[row, column] = 0
            cv2.circle(taken, (column, row), max(1, round(PEAK_GAP * float(lengths[index]))), 1, -1)
    if free.all():
        return np.zeros(len(bins), np.intp)
    gap, nearest = cv2.distanceTransformWithLabels(
        free, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.where(gap.take(bins) * VOTE_STRIDE <= 0.4 * sizes + 4, nearest.take(bins), 0)


def _label_pixels(cells: Array, silhouette: Array, lead: Array) -> Array:
    """Name each connected inside after its votes, then give the border pixels back to them."""
    inside = silhouette & (lead > SEED_MARGINS[0])
    seeds, names, disputed, unseeded = _name_seeds(cells, inside)
    if disputed.any():
        # Two coins part where even a faint border lies between them; one coin stays whole.
        inside &= (lead > SEED_MARGINS[1]) | ~disputed.take(seeds)
        seeds, names, _, unseeded = _name_seeds(cells, inside)
    labels: Array = names.take(seeds)
    if unseeded.any():
        # A thin crescent is all border, and has only its votes to go by.
        spread = (cells * unseeded.take(cells)).repeat(VOTE_STRIDE, 0).repeat(VOTE_STRIDE, 1)
        covered = np.s_[: spread.shape[0], : spread.shape[1]]
        np.copyto(labels[covered], spread, where=(silhouette & (labels == 0))[covered])

    left, wanted = -1, silhouette.astype(labels.dtype)
    for step in range(MAX_BAND_PX):
        waiting = (wanted > labels).view(np.uint8)
        if left == (left := cv2.countNonZero(waiting)):
            break
        cv2.copyTo(cv2.dilate(labels, CROSS if step % 2 else SQUARE), waiting, labels)
    return labels


def _name_seeds(cells: Array, inside: Array) -> tuple[Array, Array, Array, Array]:
    """The seeds; each one's group, and whether it holds a second; the groups that have none."""
    count, seeds = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)
    voting = cells > 0
    keys = _at_cells(seeds)[voting].astype(np.int64) << 16 | cells[voting]
    pairs, tally = np.unique(keys, return_counts=True)
    seed, group = pairs >> 16, pairs & 0xFFFF
    order = np.argsort(tally)
    names = np.zeros(count, cells.dtype)
    names[seed[order]] = group[order]
    names[0] = 0
    held = (seed > 0) & (tally > 0.25 * np.bincount(group, tally)[group])
    disputed = np.zeros(count, bool)
    disputed[seed[held & (names[seed] != group)]] = True
    unseeded = np.ones(int(cells.max()) + 1, bool)
    unseeded[names] = unseeded[group[held]] = False
    return seeds, names, disputed, unseeded
