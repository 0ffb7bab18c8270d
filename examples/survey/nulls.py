"""scipy's two-sample tests, each with data in which there is nothing to find. Nothing here uses theory_checks."""

from functools import partial

from scipy import stats


def small(rng, n):
    return rng.normal(size=n), rng.normal(size=n)


def ties(rng, n):
    """Answers on a three-point scale."""
    return rng.integers(1, 4, n).astype(float), rng.integers(1, 4, n).astype(float)


def unequal(rng, n):
    """Equal centres. The smaller group has three times the sd."""
    return rng.normal(0, 3, n), rng.normal(0, 1, 3 * n)


SIZES = {small: 6, ties: 10, unequal: 10}
OF_LOCATION = ("ttest_ind", "welch", "alexandergovern", "mannwhitneyu", "ranksums", "kruskal", "brunnermunzel")
OTHERS = (
    *("ks_2samp", "cramervonmises_2samp", "epps_singleton_2samp"),
    *("bartlett", "levene", "ansari", "mood"),
    *("wilcoxon", "spearmanr", "kendalltau"),
)
NULLS = {
    f"size-{name}-{data.__name__}": (
        partial(stats.ttest_ind, equal_var=False) if name == "welch" else getattr(stats, name),
        data,
        n,
    )
    for name in (*OF_LOCATION, *OTHERS)
    for data, n in SIZES.items()
    if data is not unequal or name in OF_LOCATION
}
"""The test, its generator and n."""
