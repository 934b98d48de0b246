"""The distributions of scipy.stats by name: all that a name in a user's file can reach."""

from typing import Any

from scipy import stats

SCIPY_FAMILIES: dict[str, Any] = {
    name: family
    for name, family in vars(stats).items()
    if isinstance(family, stats.rv_continuous | stats.rv_discrete)
}
