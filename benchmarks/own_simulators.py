"""Studies of public simulation codes, and the tables of their runs.

    pip install pvlib wntr six CoolProp anastruct tmm rebound pandapipes
    python benchmarks/own_simulators.py [STUDY ...]

The tables take about a minute, and go to ~/.cache/surrogate_uq. Those of `HELD_OUT` serve
`held_out.py` and must have no part in tuning. Those of `CRASHING` serve `crashes.py real`.
"""

import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc

FOLDER = Path.home() / ".cache" / "surrogate_uq"
RUNS, DESIGNS = 1500, 2
KELVIN = 273.15


def uniform(low, high):
    return stats.uniform(low, high - low)


def lognormal(median, sigma):
    return stats.lognorm(sigma, scale=median)


def several(name, count, law):
    return {f"{name}_{k}": law for k in range(count)}


def values(x, name):
    """Those of the inputs that `several` made."""
    return x.filter(regex=rf"^{name}_\d+$").to_numpy()


@cache
def _weather():
    import pvlib

    path = Path(pvlib.__file__).parent / "data" / "723170TYA.CSV"
    hours, site = pvlib.iotools.read_tmy3(path, coerce_year=1990)
    hours = hours[(hours.ghi > 20) & (hours.index.dayofyear % 3 == 0)]
    middles = hours.index - pd.Timedelta("30min")
    sun = pvlib.solarposition.get_solarposition(middles, site["latitude"], site["longitude"])
    columns = ["ghi", "dni", "dhi", "temp_air", "wind_speed"]
    return *hours[columns].to_numpy(float).T, sun.apparent_zenith.values, sun.azimuth.values


def solar_plant(x):
    """pvlib: rows of fixed panels in Greensboro, on every third day of a typical year."""
    from pvlib import iam, inverter, irradiance, pvsystem, temperature
    from pvlib.bifacial import infinite_sheds

    ghi, dni, dhi, air, wind, *sun = _weather()
    glass = iam.ashrae(irradiance.aoi(x.tilt, x.azimuth, *sun), x.reflection)
    sky = x.sunshine * np.array([ghi, dhi, dni])
    light = infinite_sheds.get_irradiance(
        x.tilt, x.azimuth, *sun, x.ground_cover, 1.5, 2 / x.ground_cover, *sky, x.albedo,
        iam_front=glass, bifaciality=x.bifaciality,
    )["poa_global"]  # fmt: skip
    cell = temperature.faiman(light, air + x.warming, wind, x.still_cooling, x.wind_cooling)
    dc = pvsystem.pvwatts_dc(light * (1 - x.soiling), cell, 1.0, -x.derating)
    rating = 1 / x.oversize / x.efficiency
    ac = inverter.pvwatts(dc, rating, x.efficiency)
    return {"energy": 3 * ac.sum(), "clipped": 3 * (dc - rating).clip(0).sum()}


@cache
def _water():
    import wntr

    network = wntr.network.WaterNetworkModel("Net1")
    network.options.hydraulic.demand_model = "PDD"
    network.options.hydraulic.required_pressure = 70
    network.options.quality.parameter = "AGE"
    network.options.time.duration = 72 * 3600
    users = {name: node.base_demand for name, node in network.junctions() if node.base_demand}
    return network, users


def water_network(x):
    """WNTR and EPANET: three days of Net1, whose pump follows the level of a tank."""
    import wntr

    network, users = _water()
    for (name, base), share in zip(users.items(), values(x, "demand")):
        network.get_node(name).demand_timeseries_list[0].base_value = base * share * x.growth
    for k, (_, pipe) in enumerate(network.pipes()):
        pipe.roughness = values(x, "roughness")[k // 3]
    tank = network.get_node("2")
    tank.diameter, tank.init_level = x.tank_diameter, x.tank_level
    network.get_node("9").base_head = x.source_head
    with tempfile.TemporaryDirectory() as folder:
        found = wntr.sim.EpanetSimulator(network).run_sim(f"{folder}/run", convergence_error=True)
    pressure, age = (found.node[name][list(users)].to_numpy() for name in ("pressure", "quality"))
    return {"least_pressure": pressure.min(), "water_age": age[24:].mean() / 3600}


@cache
def _fluid(name):
    import CoolProp

    return CoolProp.AbstractState("HEOS", name)


def _state(name, pair, first, second):
    """Pressure, temperature, enthalpy, entropy and vapour quality, from two of them."""
    import CoolProp

    fluid = _fluid(name)
    fluid.update(getattr(CoolProp, f"{pair}_INPUTS"), first, second)
    return fluid.p(), fluid.T(), fluid.hmass(), fluid.smass(), fluid.Q()


def _outlet(name, pressure, enthalpy, entropy, share):
    """After a machine that changes the enthalpy by a `share` of the isentropic change."""
    ideal = _state(name, "PSmass", pressure, entropy)[2]
    return _state(name, "HmassP", enthalpy + share * (ideal - enthalpy), pressure)


def steam_cycle(x):
    """CoolProp: a reheat Rankine cycle, whose exhaust may be wet or dry."""
    live = _state("Water", "PT", 1e5 * x.pressure, KELVIN + x.temperature)
    cold = _outlet("Water", live[0] * x.reheat_ratio, *live[2:4], x.high_turbine)
    hot = _state("Water", "PT", cold[0] * (1 - x.reheat_drop), KELVIN + x.reheat_temperature)
    liquid = _state("Water", "QT", 0, KELVIN + x.cooling_water + x.approach)
    exhaust = _outlet("Water", liquid[0], *hot[2:4], x.low_turbine)
    feed = _outlet("Water", live[0], *liquid[2:4], 1 / x.pump)
    work = live[2] - cold[2] + hot[2] - exhaust[2] - feed[2] + liquid[2]
    return {
        "efficiency": work / (live[2] - feed[2] + hot[2] - cold[2]),
        "dryness": exhaust[4] if 0 <= exhaust[4] <= 1 else 1.0,
    }


def steel_frame(x):
    """anaStruct: two bays and three storeys under wind and floor loads, to second order."""
    from anastruct import SystemElements

    frame, across = SystemElements(mesh=9), [0, x.bay, x.bay + 6]
    inertias = []
    for floor, (column, beam) in enumerate(zip(values(x, "column"), values(x, "beam"))):
        low, high = 3.5 * floor, 3.5 * floor + 3.5
        for at in across:
            frame.add_element([[at, low], [at, high]], EA=x.modulus * 1e4, EI=x.modulus * column)
        for bay in range(2):
            ends = [[across[bay], high], [across[bay + 1], high]]
            member = frame.add_element(ends, EA=x.modulus * 8e3, EI=x.modulus * beam)
            frame.q_load(-values(x, "load")[2 * floor + bay] - x.dead_load, member, "y")
        frame.point_load(frame.find_node_id([0, high]), Fx=x.wind * values(x, "gust")[floor])
        inertias += [column] * 3 + [beam] * 2
    for at in across:
        frame.add_support_spring(frame.find_node_id([at, 0]), 3, x.footing)
    frame.solve(geometrical_non_linear=True)
    moments = [max(abs(each["Mmin"]), abs(each["Mmax"])) for each in frame.get_element_results()]
    sway = [frame.get_node_displacements(frame.find_node_id([0, 3.5 * k]))["ux"] for k in range(4)]
    return {
        "stress": max(moments / np.power(inertias, 0.75)),
        "drift": abs(np.diff(sway)).max() / 3.5,
    }


def optical_filter(x):
    """tmm: a Fabry-Pérot filter of nine layers for 550 nm, with errors in their deposition."""
    from tmm import coh_tmm

    indices = np.resize([x.high_index + 1j * x.absorption, x.low_index], 9)
    quarters = 550 / 4 / np.resize([2.3, 1.46], 9) * [1, 1, 1, 1, 2, 1, 1, 1, 1]
    stack = [1, *indices, x.glass], [np.inf, *(quarters * values(x, "layer")), np.inf]
    passed = [coh_tmm("s", *stack, np.radians(x.angle), nm)["T"] for nm in range(550, 700, 10)]
    return {"transmission": passed[0], "leak": max(passed[4:])}


def planets(x):
    """REBOUND: 300 orbits of two planets near their 2:1 resonance."""
    import rebound

    system = rebound.Simulation()
    system.add(m=1)
    system.add(m=x.inner_mass, P=1, e=x.inner_eccentricity)
    system.add(
        m=x.outer_mass, P=x.period, e=x.outer_eccentricity, pomega=x.apse, l=x.phase, inc=x.tilt
    )
    system.move_to_com()
    system.integrator, system.dt = "whfast", 0.04
    orbits = []
    for moment in np.arange(1.0, 301):
        system.integrate(moment, exact_finish_time=0)
        orbit = system.particles[1].orbit()
        orbits.append((orbit.e, orbit.P))
    eccentricity, period = np.transpose(orbits)
    return {"eccentricity": eccentricity.max(), "period_scatter": period.std()}


def cold_store(x):
    """CoolProp: a two-stage CO2 plant that cools twelve rooms.

    The code refuses to condense above the critical point.
    """
    rooms = values(x, "wall") @ (x.air - x.room + values(x, "sun")) + x.goods + x.fans
    liquid = _state("CO2", "QT", 0, KELVIN + x.air + x.condenser_approach)
    vapour = _state("CO2", "QT", 1, KELVIN + x.room - x.evaporator_approach)
    middle = x.stage_ratio * np.sqrt(liquid[0] * vapour[0])
    wet, dry = (_state("CO2", "PQ", middle, quality) for quality in (0, 1))
    suction = _state("CO2", "PT", vapour[0] * (1 - x.suction_drop), vapour[1] + x.superheat)
    first = _outlet("CO2", middle, *suction[2:4], 1 / x.low_compressor)
    second = _outlet("CO2", liquid[0], *dry[2:4], 1 / x.high_compressor)
    low_flow = rooms / (suction[2] - wet[2])
    high_flow = low_flow * (first[2] - wet[2]) / (dry[2] - liquid[2])
    return {"power": low_flow * (first[2] - suction[2]) + high_flow * (second[2] - dry[2])}


@cache
def _gas():
    import pandapipes

    net = pandapipes.create_empty_network(fluid="hgas")
    pandapipes.create_junctions(net, 13, pn_bar=4, tfluid_k=283)
    pandapipes.create_ext_grid(net, 0, p_bar=4, t_k=283)
    starts = [0, 1, 2, 3, 1, 5, 6, 2, 8, 9, 3, 11, 4, 7]
    ends = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 12, 10]
    pandapipes.create_pipes_from_parameters(net, starts, ends, 2.0, 100.0)
    pandapipes.create_sinks(net, range(1, 13), 0.02)
    return net


def gas_network(x):
    """pandapipes: a looped gas main. The solver fails where the pipes cannot carry the demand."""
    import pandapipes

    net = _gas()
    net.ext_grid["p_bar"], net.junction["tfluid_k"] = x.supply, KELVIN + x.ground
    net.pipe["inner_diameter_mm"], net.pipe["k_mm"] = values(x, "bore"), x.roughness
    net.sink["mdot_kg_per_s"] = x.winter * values(x, "demand")
    pandapipes.pipeflow(net, use_numba=False, max_iter_hyd=50)
    return {"least_pressure": net.res_junction.p_bar.min()}


HELD_OUT = {
    solar_plant: {
        "tilt": uniform(10, 45), "azimuth": stats.norm(180, 20), "ground_cover": uniform(0.3, 0.7),
        "albedo": uniform(0.1, 0.4), "bifaciality": uniform(0.6, 0.85),
        "reflection": uniform(0.03, 0.07), "sunshine": stats.norm(1, 0.04),
        "warming": stats.norm(0, 1.5), "still_cooling": stats.norm(25, 2.5),
        "wind_cooling": lognormal(6.8, 0.25), "soiling": lognormal(0.03, 0.5),
        "derating": uniform(0.003, 0.0045), "oversize": uniform(0.9, 1.4),
        "efficiency": uniform(0.95, 0.98),
    },
    water_network: {
        **several("demand", 8, lognormal(1, 0.2)), "growth": uniform(0.8, 1.6),
        **several("roughness", 4, uniform(80, 130)), "tank_diameter": uniform(13, 18),
        "tank_level": uniform(34, 42), "source_head": stats.norm(243.8, 2),
    },
    steam_cycle: {
        "pressure": uniform(40, 160), "temperature": stats.norm(520, 15),
        "reheat_ratio": uniform(0.08, 0.35), "reheat_temperature": uniform(420, 560),
        "reheat_drop": uniform(0.02, 0.1), "high_turbine": uniform(0.78, 0.9),
        "low_turbine": uniform(0.78, 0.92), "pump": uniform(0.65, 0.85),
        "cooling_water": stats.norm(20, 5), "approach": lognormal(15, 0.25),
    },
    steel_frame: {
        **several("column", 3, lognormal(120, 0.15)), **several("beam", 3, lognormal(160, 0.15)),
        **several("load", 6, stats.gamma(4, scale=3)), **several("gust", 3, lognormal(1, 0.2)),
        "wind": stats.gumbel_r(15, 6), "dead_load": stats.norm(15, 1.5),
        "modulus": stats.norm(205, 6), "footing": lognormal(3e4, 0.7), "bay": uniform(5, 7),
    },
    optical_filter: {
        **several("layer", 9, stats.norm(1, 0.015)), "high_index": stats.norm(2.3, 0.02),
        "low_index": stats.norm(1.46, 0.005), "absorption": lognormal(5e-4, 0.7),
        "glass": stats.norm(1.52, 0.005), "angle": uniform(0, 15),
    },
    planets: {
        "inner_mass": lognormal(3e-5, 0.5), "outer_mass": lognormal(3e-4, 0.4),
        "period": uniform(2.02, 2.25), "inner_eccentricity": uniform(0, 0.06),
        "outer_eccentricity": uniform(0, 0.06), "apse": uniform(0, np.pi),
        "phase": uniform(0, np.pi), "tilt": uniform(0, 0.1),
    },
}  # fmt: skip
CRASHING = {
    cold_store: {
        "air": uniform(-10, 27), "room": uniform(-50, -25), "condenser_approach": uniform(5, 7),
        "evaporator_approach": uniform(6, 8), "superheat": uniform(3, 10),
        "suction_drop": uniform(0.005, 0.03), "stage_ratio": uniform(0.9, 1.1),
        "low_compressor": uniform(0.6, 0.75), "high_compressor": uniform(0.6, 0.75),
        "goods": uniform(20, 60), "fans": uniform(5, 10),
        **several("wall", 12, uniform(0.05, 0.15)), **several("sun", 12, uniform(0, 8)),
    },
    gas_network: {
        "supply": uniform(2, 6), "winter": uniform(0.5, 1.5), "ground": uniform(0, 15),
        "roughness": uniform(0.05, 0.2), **several("bore", 14, uniform(95, 105)),
        **several("demand", 12, uniform(0.016, 0.024)),
    },
}  # fmt: skip


def budgets(laws):
    """A scarce and a comfortable number of runs."""
    return max(30, 3 * len(laws)), max(90, 8 * len(laws))


def plan(laws, sizes):
    """Latin hypercubes named by size and seed, and then Sobol points named "test"."""
    parts = {
        f"{n}-{seed}": qmc.LatinHypercube(len(laws), rng=[n, seed]).random(n)
        for n in sizes
        for seed in range(DESIGNS)
    }
    parts["test"] = qmc.Sobol(len(laws), rng=0).random_base2(11)[: RUNS - DESIGNS * sum(sizes)]
    unit = pd.concat({name: pd.DataFrame(u, columns=list(laws)) for name, u in parts.items()})
    return unit.apply(lambda u: laws[u.name].ppf(u)).droplevel(1).rename_axis("design")


def attempt(simulator, x):
    """The outputs, or the code's own error."""
    try:
        return simulator(x)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:100]}


def main(*names):
    FOLDER.mkdir(parents=True, exist_ok=True)
    for simulator, laws in (HELD_OUT | CRASHING).items():
        if not names or simulator.__name__ in names:
            start = time.process_time()
            X = plan(laws, [400] if simulator in CRASHING else budgets(laws))
            Y = pd.DataFrame([attempt(simulator, x) for _, x in X.iterrows()])
            table = X.reset_index().join(Y)
            table.to_csv(FOLDER / f"{simulator.__name__}.csv", index=False, float_format="%.10g")
            print(f"{simulator.__name__}: {time.process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
