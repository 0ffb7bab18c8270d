"""The claims that an audit can make. Each is one file, and one entry here."""

from theory_checks.claims.agrees import Agrees
from theory_checks.claims.asymptotically_efficient import AsymptoticallyEfficient
from theory_checks.claims.asymptotically_normal import AsymptoticallyNormal
from theory_checks.claims.asymptotically_unbiased import AsymptoticallyUnbiased
from theory_checks.claims.attains_bound import AttainsBound
from theory_checks.claims.calibrated import Calibrated
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.consistent import Consistent
from theory_checks.claims.coverage import Coverage
from theory_checks.claims.equivariant import Equivariant
from theory_checks.claims.exact_coverage import ExactCoverage
from theory_checks.claims.maximum_likelihood import MaximumLikelihood
from theory_checks.claims.no_worse import NoWorse
from theory_checks.claims.normal import Normal
from theory_checks.claims.permutation_invariant import PermutationInvariant
from theory_checks.claims.rejection import ExactSize, Power, Size
from theory_checks.claims.simultaneous_coverage import SimultaneousCoverage
from theory_checks.claims.standard_error import StandardError
from theory_checks.claims.unbiased import Unbiased

_ALL: list[type[EstimatorClaim]] = [
    Unbiased,
    AttainsBound,
    StandardError,
    Coverage,
    ExactCoverage,
    SimultaneousCoverage,
    Normal,
    Equivariant,
    PermutationInvariant,
    MaximumLikelihood,
    Agrees,
    NoWorse,
    Consistent,
    AsymptoticallyUnbiased,
    AsymptoticallyNormal,
    AsymptoticallyEfficient,
    Size,
    ExactSize,
    Power,
    Calibrated,
]
CLAIMS = {claim.name: claim for claim in _ALL}
