#!/usr/bin/env python3
"""Print the tip deflection of a sandwich cantilever, by plane-stress finite elements.

The beam is 30 high and 1 wide: two skins of 5 on a core of 20. It is clamped at one end, and the
load on its top face grows linearly from nothing at the clamp to `load` per unit length at the tip.
"""

import argparse
import math

import numpy as np
import skfem
from skfem.helpers import ddot, sym_grad, trace

SKIN, CORE = 5.0, 20.0
POISSON = 0.3
MESHES = {"coarse": 0, "fine": 2}


def tip_deflection(
    skin_modulus: float,
    core_modulus: float,
    load: float,
    length: float,
    refinement: int = MESHES["fine"],
) -> float:
    """The downward deflection at mid-height of the free end.

    `refinement=0` is a few bilinear elements, which are too stiff in bending. From 1 up the
    elements are quadratic, `refinement` of them through each skin and each half of the core.
    """
    sizes = {"skin_modulus": skin_modulus, "core_modulus": core_modulus, "length": length}
    for name, value in sizes.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be positive and finite, got {value}.")
    if not math.isfinite(load):
        raise ValueError(f"load must be finite, got {load}.")
    if refinement < 0:
        raise ValueError(f"refinement must be 0 or more, got {refinement}.")

    top = CORE / 2 + SKIN
    per_layer = max(refinement, 1)
    # Element edges lie on the faces between the layers, so each element has one modulus.
    heights = np.interp(
        np.arange(4 * per_layer + 1) / per_layer, range(5), [-top, -CORE / 2, 0, CORE / 2, top]
    )
    stations = np.linspace(0, length, (10 * refinement or 4) + 1)
    mesh = skfem.MeshQuad.init_tensor(stations, heights)
    element = skfem.ElementVector(skfem.ElementQuad2() if refinement else skfem.ElementQuad1())
    basis = skfem.Basis(mesh, element, intorder=4 if refinement else 2)

    @skfem.BilinearForm
    def stiffness(u, v, w):
        modulus = np.where(np.abs(w.x[1]) > CORE / 2, skin_modulus, core_modulus)
        strain, virtual = sym_grad(u), sym_grad(v)
        dilatation = POISSON / (1 - POISSON) * trace(strain) * trace(virtual)
        return modulus / (1 + POISSON) * (ddot(strain, virtual) + dilatation)

    @skfem.LinearForm
    def traction(v, w):
        return -load * w.x[0] / length * v[1]

    top_face = basis.boundary(mesh.facets_satisfying(lambda x: np.isclose(x[1], top)))
    clamped = basis.get_dofs(lambda x: x[0] == 0)
    system = skfem.condense(stiffness.assemble(basis), traction.assemble(top_face), D=clamped)
    displacement = skfem.solve(*system)
    tip = np.argmin(np.hypot(mesh.p[0] - length, mesh.p[1]))
    return -float(displacement[basis.nodal_dofs[1, tip]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--skin-modulus", "--core-modulus", "--load", "--length"):
        parser.add_argument(option, type=float, required=True)
    parser.add_argument("--mesh", choices=MESHES, default="fine")
    options = vars(parser.parse_args())
    refinement = MESHES[options.pop("mesh")]
    try:
        print(tip_deflection(**options, refinement=refinement))
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
