import numpy as np
import pytest

from hes.estimators import FuzzyMinMaxClassifier


def fitted(X, y, variant="urfmn", **settings):
    return FuzzyMinMaxClassifier(variant, shuffle=False, **settings).fit(X, y)


def noisy(seed, count=120, width=3):
    """On a grid of sixteenths, so that shared edges are common and the arithmetic is exact."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 17, (count, width)) / 16
    X[0], X[1] = 0, 1
    return X, (X[:, 0] * 2 + random.random(count)).astype(int)


def overlap_case(vj, wj, vk, wk, x, enhanced):
    """The published cases one by one: the size of the overlap, and the four ends after contraction."""
    least, ahead, behind = min(wj - vk, wk - vj), (wj + vk) / 2, (wk + vj) / 2
    cases = [
        (vj < vk < wj < wk, wj - vk, (vj, ahead, ahead, wk)),
        (vk < vj < wk < wj, wk - vj, (behind, wj, vk, behind)),
        (vj < vk <= wk < wj, least, (wk, wj, vk, wk) if wk - vj < wj - vk else (vj, vk, vk, wk)),
        (vk < vj <= wj < wk, least, (vj, wj, wj, wk) if wj - vk < wk - vj else (vj, wj, vk, vj)),
    ] + enhanced * [
        (vj == vk < wj < wk, least, (vj, wj, wj, wk)),
        (vj < vk < wj == wk, least, (vj, vk, vk, wk)),
        (vk == vj < wk < wj, least, (wk, wj, vk, wk)),
        (vk < vj < wk == wj, least, (vj, wj, vk, vj)),
        (vj == vk < wj == wk, least, (vj, ahead, ahead, wk) if x == wj else (behind, wj, vk, behind)),
    ]
    return next(((size, ends) for fits, size, ends in cases if fits), None)


def gaps(x, v, w):
    return np.nan_to_num(np.maximum(0, np.maximum(v - x, x - w)))


def slow_bounded(X, y, theta, enhanced):
    boxes = []
    for x, label in zip(X, y, strict=True):
        size = np.max if enhanced else np.mean
        roomy = [box for box in boxes if box[2] == label and size(np.fmax(box[1], x) - np.fmin(box[0], x)) <= theta]
        if not roomy:
            boxes.append((x.copy(), x.copy(), label))
            continue
        v, w, _ = min(roomy, key=lambda box: gaps(x, *box[:2]).sum())
        if not gaps(x, v, w).any():
            continue
        v[:], w[:] = np.fmin(v, x), np.fmax(w, x)
        for vk, wk, other in boxes:
            found = [overlap_case(*ends, enhanced) for ends in zip(v, w, vk, wk, x, strict=True)]
            if other != label and all(found):
                axis = min(range(len(x)), key=lambda at: found[at][0])
                v[axis], w[axis], vk[axis], wk[axis] = found[axis][1]
    return boxes


def slow_offline(X, y):
    boxes = []
    for x, label in zip(X, y, strict=True):
        for v, w, _ in sorted((box for box in boxes if box[2] == label), key=lambda box: gaps(x, *box[:2]).max()):
            low, high = np.fmin(v, x), np.fmax(w, x)
            if not gaps(x, v, w).any() or gaps(X[y != label], low, high).any(axis=1).all():
                v[:], w[:] = low, high
                break
        else:
            boxes.append((x.copy(), x.copy(), label))
    return sorted(boxes, key=lambda box: box[2])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("variant", ["urfmn", "fmmn", "efmmn"])
def test_boxes_are_those_of_the_slow_definition(variant, seed):
    X, y = noisy(seed, width=2 + seed % 2)
    expected = slow_offline(X, y) if variant == "urfmn" else slow_bounded(X, y, 0.5, variant == "efmmn")
    for ours, theirs in zip(fitted(X, y, variant, theta=0.5).boxes_, zip(*expected, strict=True), strict=True):
        assert ours == pytest.approx(np.array(theirs))


@pytest.mark.parametrize(("width", "copies"), [(1, 1), (5, 1), (12, 1), (32, 1), (70, 1), (3, 80)])
def test_urfmn_follows_the_definition_at_any_width_and_number_of_rivals(width, copies):
    X, y = noisy(width, width=min(width, 3))
    X = np.tile(X, width)[:, :width]
    X[:, -1] = np.roll(X[:, -1], 1)
    model = fitted(np.tile(X, (copies, 1)), np.tile(y, copies))
    for ours, theirs in zip(model.boxes_, zip(*slow_offline(X, y), strict=True), strict=True):
        assert ours == pytest.approx(np.array(theirs))


@pytest.mark.parametrize("membership", ["mean", "worst"])
@pytest.mark.parametrize("gamma", [0.5, 1, 4])
def test_memberships_follow_the_formula_near_far_and_with_unknowns(membership, gamma):
    model = fitted(*noisy(0), gamma=gamma, membership=membership)
    random = np.random.default_rng(1)
    points = np.where(random.random((50, 3)) < 0.1, np.nan, random.normal(0.5, 0.7, (50, 3)))
    lows, highs, classes = model.boxes_
    capped = np.minimum(1, gamma * gaps(points[:, None], lows, highs))
    each = 1 - (capped.mean(axis=2) / 2 if membership == "mean" else capped.max(axis=2))
    expected = np.transpose([each[:, classes == label].max(axis=1) for label in model.classes_])
    assert model.memberships(points) == pytest.approx(expected)
    assert (model.predict_proba(points).argmax(axis=1) == model.predict(points)).all()


def test_a_tie_goes_to_the_nearest_centre():
    model = fitted([[0], [4], [8], [10]], ["a", "a", "b", "b"])
    assert model.predict([[6], [-1000], [1000]]).tolist() == ["b", "a", "b"]


@pytest.mark.parametrize("variant", ["urfmn", "fmmn", "efmmn"])
def test_a_case_with_unknowns_does_not_claim_what_it_did_not_show(variant):
    X = [[5, np.nan], [np.nan, np.nan], [4, 0], [6, 1], [0, 9], [10, 10], [3, 9], [8, 9]]
    model = fitted(X, list("aaaabbbb"), variant)
    assert np.isfinite(model.boxes_[0]).all()
    assert model.predict([[5, 9.5], [5, 0.5], [np.nan, 9.5]]).tolist() == ["b", "a", "b"]


def test_a_case_with_nothing_known_gets_the_commonest_class():
    assert fitted([[0], [1], [2]], ["a", "b", "b"]).predict([[np.nan]]).tolist() == ["b"]


def test_online_a_correction_inside_a_box_holds_for_that_point_alone():
    model = fitted([[0, 0], [4, 4], [8, 8], [10, 10]], ["a", "a", "b", "b"]).partial_fit([[2, 3]], ["b"])
    assert model.predict([[2, 3], [2, 3.001]]).tolist() == ["b", "a"]
    assert model.memberships([[2, 3]])[0] == pytest.approx([0.9, 1])
    model.partial_fit([[2, 2], [2, 3], [-30, 0]], ["b", "a", "a"])
    assert model.predict([[2, 2], [2, 3]]).tolist() == ["b", "a"]
    assert model.n_boxes_ == 4


def test_online_boxes_of_different_classes_never_come_to_meet():
    X, y = noisy(3, count=200, width=2)
    model = FuzzyMinMaxClassifier().partial_fit(X[:1], y[:1], classes=[0, 1, 2]).partial_fit(X[1:], y[1:])
    lows, highs, classes = model.boxes_
    wide = (highs > lows + 1e-9).any(axis=1)
    lows, highs, classes = lows[wide], highs[wide], classes[wide]
    meet = ((lows[:, None] <= highs) & (lows <= highs[:, None])).all(axis=2)
    assert len(set(classes)) == 3
    assert not (meet & (classes[:, None] != classes)).any()


@pytest.mark.parametrize("variant", ["urfmn", "fmmn", "efmmn"])
def test_a_stream_of_single_cases_finds_its_own_scale(variant):
    random = np.random.default_rng(0)
    y = np.arange(160) % 2
    X = np.column_stack([random.normal(0, 1000, 160), y / 100 + random.normal(0, 0.001, 160)])
    model = FuzzyMinMaxClassifier(variant)
    for row in range(60):
        model.partial_fit(X[[row]], y[[row]], classes=[0, 1])
    assert model.score(X[60:], y[60:]) > 0.95
