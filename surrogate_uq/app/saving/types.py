"""Every class that a saved model may hold, under the name that files know it by.

Loading builds these and nothing else. A class may move or be renamed, but its name here stays.
Once files are in use, a change to any class's fields needs a new `archive.VERSION`.
"""

from typing import Any

from ...core.glossary import Glossary
from ...surrogates.auto.censoring import Censored
from ...surrogates.auto.regimes import Regimes
from ...surrogates.auto.surrogate import AutoSurrogate
from ...surrogates.blend import Blend, Ranked
from ...surrogates.chaos.expansion import Basis, Expansion, Remainder
from ...surrogates.chaos.polynomials import Polynomials
from ...surrogates.chaos.surrogate import PolynomialChaosSurrogate
from ...surrogates.constant import Constant
from ...surrogates.data.schema import Schema
from ...surrogates.error.aliasing import Aliasing
from ...surrogates.error.calibration import Calibration
from ...surrogates.error.gaps import Gaps
from ...surrogates.error.grids import BetweenLevels
from ...surrogates.error.point_masses import PointMasses
from ...surrogates.failures import FailureRegion
from ...surrogates.failures.mixture import Shape
from ...surrogates.failures.region import Columns, LogisticPart
from ...surrogates.fitted import Fitted
from ...surrogates.gaussian.envelope import EnvelopedKernel
from ...surrogates.gaussian.gradients import Corrected, Isotropic
from ...surrogates.gaussian.hyperparameters import Hyperparameters
from ...surrogates.gaussian.kernels import Kernel
from ...surrogates.gaussian.posterior import LinearTrend, Posterior
from ...surrogates.gaussian.surrogate import GaussianProcessSurrogate
from ...surrogates.member import Member
from ...surrogates.mlp.network import Ensemble, Network
from ...surrogates.mlp.surrogate import MLPSurrogate
from ...surrogates.multifidelity.ladder import Ladder, Link, Stage
from ...surrogates.multifidelity.surrogate import MultiFidelitySurrogate
from ...surrogates.noise.features import Features
from ...surrogates.noise.law import NoiseLaw
from ...surrogates.noise.mixture import Frame, Mixture
from ...surrogates.noise.outputs import Noise, OutputNoise
from ...surrogates.noise.residuals import Residuals
from ...surrogates.noise.scales import Scale, Values
from ...surrogates.reduction import Decoder
from ...surrogates.support import Cloud, Support
from ...surrogates.validation import Validation
from ...surrogates.warps import Coordinates, OutputWarp
from .legacy import ProcessPart

SURROGATES: dict[str, Any] = {
    "auto": AutoSurrogate,
    "chaos": PolynomialChaosSurrogate,
    "gaussian_process": GaussianProcessSurrogate,
    "mlp": MLPSurrogate,
    "multi_fidelity": MultiFidelitySurrogate,
}

RECORDS: dict[str, Any] = {
    "aliasing": Aliasing,
    "basis": Basis,
    "between_levels": BetweenLevels,
    "blend": Blend,
    "calibration": Calibration,
    "cloud": Cloud,
    "constant": Constant,
    "coordinates": Coordinates,
    "corrected": Corrected,
    "decoder": Decoder,
    "ensemble": Ensemble,
    "enveloped_kernel": EnvelopedKernel,
    "expansion": Expansion,
    "failure_columns": Columns,
    "failure_part": LogisticPart,
    "failure_process": ProcessPart,
    "failure_region": FailureRegion,
    "failure_shape": Shape,
    "fitted": Fitted,
    "gaps": Gaps,
    "glossary": Glossary,
    "isotropic_kernel": Isotropic,
    "kernel": Kernel,
    "ladder": Ladder,
    "linear_trend": LinearTrend,
    "link": Link,
    "member": Member,
    "network": Network,
    "noise": Noise,
    "noise_features": Features,
    "noise_frame": Frame,
    "noise_law": NoiseLaw,
    "noise_mixture": Mixture,
    "noise_residuals": Residuals,
    "noise_scale": Scale,
    "noise_values": Values,
    "output_noise": OutputNoise,
    "output_warp": OutputWarp,
    "point_masses": PointMasses,
    "polynomials": Polynomials,
    "posterior": Posterior,
    "process_settings": Hyperparameters,
    "ranked": Ranked,
    "regimes": Regimes,
    "censored": Censored,
    "remainder": Remainder,
    "schema": Schema,
    "stage": Stage,
    "support": Support,
    "validation": Validation,
}
